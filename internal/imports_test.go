package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

// A package may import its own layer and those before it. A sub-package counts
// as its parent, and a package that is not listed counts as a feature.
var layers = [][]string{
	{"value", "fault", "resp", "keyspace", "route", "encode"},
	{"row", "fleet", "shuffle", "group"},
	{"write"},
	{"dataset", anyFeature},
	{"reader"},
	{"serve"},
	{"report", "job"},
	{"partitioner", "reducer", "loader"},
	{"redistest", "scripts", "e2e"},
}

const anyFeature = "*"

// These do no I/O.
var pure = []string{"value", "keyspace", "route", "encode"}

func component(path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(path, "internal/"), "/")
	return name
}

func layerOf(name string) int {
	if i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) }); i >= 0 {
		return i
	}
	return layerOf(anyFeature)
}

// objection says why a component may not import a path, or is empty.
func objection(from, imported string) string {
	path, ours := strings.CutPrefix(imported, "shardload/")
	switch {
	case ours && from == "redistest":
		return "redistest must stay independent of the code that it checks"
	case ours && layerOf(component(path)) > layerOf(from):
		return "that is a higher layer"
	case slices.Contains(pure, from) && (imported == "net" || imported == "os" || strings.Contains(imported, "go-redis")):
		return from + " does no I/O"
	}
	return ""
}

func TestImportsPointOneWay(t *testing.T) {
	repository := os.DirFS("..")
	checked := 0
	err := fs.WalkDir(repository, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../"+path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		checked++
		for _, spec := range file.Imports {
			if why := objection(component(path), strings.Trim(spec.Path.Value, `"`)); why != "" {
				t.Errorf("%s imports %s: %s", path, spec.Path.Value, why)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d files: %v", checked, err)
	}
}
