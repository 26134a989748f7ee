// Reference writes what is generated from the binaries' flags. make docs and make completions run it.
//
//	reference BIN_DIR flags FILE         the flag reference
//	reference BIN_DIR completions DIR    completions for bash, zsh and fish
package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"shardload/internal/help"
)

//go:embed *.tmpl
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"join":      strings.Join,
	"summary":   summary,
	"takesPath": func(f help.Flag) bool { return slices.Contains([]string{"FILE", "DIR", "PATH"}, f.Placeholder) },
	"markdown":  markdown,
	"cell":      strings.NewReplacer("|", `\|`).Replace,
	"fishText":  strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace,
	"zshText":   strings.NewReplacer(`\`, `\\`, `'`, `'\''`, `[`, `\[`, `]`, `\]`, `:`, `\:`).Replace,
}).ParseFS(files, "*.tmpl"))

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 3 || args[1] != "flags" && args[1] != "completions" {
		return errors.New("want BIN_DIR flags FILE, or BIN_DIR completions DIR")
	}
	programs, err := describe(args[0], "loader", "partitioner", "reducer")
	if err != nil {
		return err
	}
	if args[1] == "flags" {
		return write(args[2], "flags.tmpl", programs)
	}
	for _, p := range programs {
		err = errors.Join(err,
			write(filepath.Join(args[2], "bash", p.Name), "bash.tmpl", p),
			write(filepath.Join(args[2], "zsh", "_"+p.Name), "zsh.tmpl", p),
			write(filepath.Join(args[2], "fish", p.Name+".fish"), "fish.tmpl", p))
	}
	return err
}

func describe(binDir string, names ...string) ([]help.Command, error) {
	programs := make([]help.Command, len(names))
	for i, name := range names {
		text, err := exec.Command(filepath.Join(binDir, name), "--help-json").Output()
		if err == nil {
			err = json.Unmarshal(text, &programs[i])
		}
		if err != nil {
			return nil, fmt.Errorf("%s --help-json: %w", name, err)
		}
		if !reflect.DeepEqual(programs[i].Flags, programs[0].Flags) {
			return nil, fmt.Errorf("%s and %s differ in their flags, but the reference lists one set for all", name, names[0])
		}
	}
	return programs, nil
}

func write(path, name string, data any) error {
	var text bytes.Buffer
	if err := errors.Join(templates.ExecuteTemplate(&text, name, data), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o666)
}

// summary is the first sentence.
func summary(text string) string {
	text, _, _ = strings.Cut(text, "\n")
	text, _, _ = strings.Cut(text, ". ")
	return strings.TrimSuffix(text, ".")
}

var literal = regexp.MustCompile(`--[a-z-]+|'\S+'|\S*[<*@]\S*`)

// markdown sets flags, and words that Markdown would take for markup, as code. Examples are code already.
func markdown(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if !strings.HasPrefix(line, "    ") {
			lines[i] = literal.ReplaceAllString(line, "`$0`")
		}
	}
	return strings.Join(lines, "\n")
}
