package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shardload/internal/redistest"
)

// largeRows gives each of 400 lists three elements of 2 KB. With stray, the first list gets a fourth at the end.
func largeRows(t *testing.T, stray bool) (path string, plan loadPlan) {
	var rows strings.Builder
	plan.want = redistest.Data{}
	add := func(key string, n int) {
		element, v := fmt.Sprintf("%s-%02000d", key, n), plan.want[key]
		v.Type, v.List = "list", append(v.List, element)
		plan.want[key] = v
		fmt.Fprintf(&rows, "%s\t%s\n", key, element)
	}
	for i := range 1200 {
		if add(fmt.Sprint("k", i/3), i); i == 600 {
			rows.WriteString("a bad row\n")
		}
	}
	if stray {
		add("k0", 1200)
	}
	path = filepath.Join(t.TempDir(), "rows.tsv")
	if err := os.WriteFile(path, []byte(rows.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return path, plan
}

func TestGroupedFilesAreReadAgainAndNotSpilled(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for _, stray := range []bool{true, false} {
		path, plan := largeRows(t, stray)
		flags := []string{"load", "--redis", server.Addr, "--type", "list", "--max-bad-rows", "1", "--memory", "1MiB", path}
		if !stray {
			flags = append(flags, "--temp-dir", filepath.Join(t.TempDir(), "missing"))
		}
		r := run(t, "", "loader", flags...).wantStatus(t, 0)
		if strings.Count(r.stderr, "a bad row") != 1 {
			t.Errorf("stray %t: the bad row is not told once: %s", stray, r.stderr)
		}
		plan.check(t, redistest.Snapshot(t, server))
	}
}

// growDuringLoad appends to a file once its load has begun to write.
func growDuringLoad(t *testing.T, server *redistest.Server, path string, flags ...string) result {
	flags = append(flags, "--redis", server.Addr, "--type", "list", "--max-bad-rows", "1", "--max-rate", "40", path)
	loader := start(t, command("loader", append([]string{"load"}, flags...)...))
	redistest.Eventually(t, func() error {
		if keysOn(server) < 2 {
			return errors.New("no keys yet")
		}
		return nil
	})
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = file.WriteString("k0\tlate\nk1\tlate\nk2\tlate\n")
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return loader.wait()
}

func TestAFileThatChangesDuringTheLoad(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	path, plan := largeRows(t, false)
	if r := growDuringLoad(t, server, path).wantStatus(t, 1); !strings.Contains(r.stderr, path+" changed or was moved during the load") {
		t.Errorf("stderr is %q", r.stderr)
	}
	for key, got := range redistest.Snapshot(t, server) {
		if !slices.Equal(got.List, plan.want[key].List) {
			t.Fatalf("%s is not whole: %.80q", key, got.List)
		}
	}
}

func TestAppendsComeFromOneReading(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	path, plan := largeRows(t, false)
	growDuringLoad(t, server, path, "--mode", "merge", "--load-id", "a").wantStatus(t, 0)
	for key, want := range plan.want {
		if got := server.Client.LRange(t.Context(), key, 0, -1).Val(); !slices.Equal(got, want.List) {
			t.Fatalf("%s is %.80q", key, got)
		}
	}
}

func TestASumThatOverflowsWritesNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rows := repeatRows(100_000, func(i int) string { return fmt.Sprintf("counter:%020d\t1", i) }) + "z\t9223372036854775807\nz\t1\n"
	path := saveAs(t, filepath.Join(t.TempDir(), "rows.tsv"), rows)
	r := run(t, "", "loader", "load", "--redis", server.Addr, "--combine", "sum", path).wantStatus(t, 3)
	if !strings.Contains(r.stderr, "overflows") || keysOn(server) > 0 {
		t.Errorf("%d keys were written: %s", keysOn(server), r.stderr)
	}
}
