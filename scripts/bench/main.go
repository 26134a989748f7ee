// Bench compares shardload with other ways to do its work, on fresh servers.
// Run it with make bench. docs/development.md says how to add a case.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"shardload/internal/redistest"
	"shardload/scripts/internal/rig"
)

// A benchCase generates its inputs, and returns what is to be measured on them.
type benchCase struct {
	name    string // suite/case
	prepare func(*bench) measurement
}

type measurement interface {
	measure(*bench) result
}

var cases []benchCase

// register adds a case, named suite/case. Each suite's file calls it from init.
func register(name string, prepare func(*bench) measurement) {
	cases = append(cases, benchCase{name, prepare})
}

type settings struct {
	only, binDir, out string
	scale             float64
	runs              int
	prepareOnly       bool
}

// A bench is the settings, and a scope that owns servers and open files.
type bench struct {
	*rig.Scope
	settings
}

// within runs f in a scope of its own, whose servers are gone on return.
func (b *bench) within(f func(*bench)) {
	b.Check(rig.Within(func(s *rig.Scope) { f(&bench{s, b.settings}) }))
}

// binary is the path of partitioner, reducer or loader.
func (b *bench) binary(name string) string { return filepath.Join(b.binDir, name) }

// cached is the path of a generated input, which is in the page cache on
// return. The name must tell all that the contents depend on.
func (b *bench) cached(name string, generate func(io.Writer) error) string {
	path := filepath.Join(redistest.ToolsDir(), "bench", name)
	if _, err := os.Stat(path); err != nil {
		fmt.Fprintln(os.Stderr, "generating", name)
		return b.WriteFile(path, generate)
	}
	_, err := io.Copy(io.Discard, b.Open(path))
	b.Check(err)
	return path
}

func main() {
	rig.MeterMain()
	var s settings
	flag.StringVar(&s.only, "only", "", "suites or cases to run, separated by commas")
	flag.Float64Var(&s.scale, "scale", 1, "factor on the number of keys; targets count from 1 up")
	flag.IntVar(&s.runs, "runs", 3, "runs of each side, of which the median counts")
	flag.BoolVar(&s.prepareOnly, "prepare", false, "only generate the inputs")
	flag.StringVar(&s.binDir, "bin", "bin", "folder of the binaries")
	flag.StringVar(&s.out, "out", "dist/bench.json", "file of results, in which other cases' results are kept")
	flag.Parse()
	if err := run(s); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(s settings) error {
	if s.runs < 1 || !(s.scale > 0) {
		return errors.New("runs and scale must be above 0")
	}
	chosen, err := choose(s.only)
	if err != nil {
		return err
	}
	if os.Getenv(redistest.ServerEnv) == "" {
		if err := os.Setenv(redistest.ServerEnv, filepath.Join(redistest.ToolsDir(), "redis-8.8/bin/redis-server")); err != nil {
			return err
		}
	}
	var where machine
	if !s.prepareOnly {
		if err := rig.Within(func(scope *rig.Scope) { where = describeMachine(scope) }); err != nil {
			return err
		}
		printHeading(where, s)
	}
	var problems []error
	for _, c := range chosen {
		if err := rig.Within(func(scope *rig.Scope) { runCase(&bench{scope, s}, c, where) }); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", c.name, err))
		}
	}
	return errors.Join(problems...)
}

func runCase(b *bench, c benchCase, where machine) {
	m := c.prepare(b)
	if b.prepareOnly {
		return
	}
	r := m.measure(b)
	r.Name, r.Scale, r.Machine = c.name, b.scale, where
	r.print()
	r.save(b)
	if misses := r.misses(); len(misses) > 0 && b.scale >= 1 {
		b.Fatalf("%s", strings.Join(misses, "; "))
	}
}

func choose(only string) ([]benchCase, error) {
	if only == "" {
		return cases, nil
	}
	var chosen []benchCase
	for want := range strings.SplitSeq(only, ",") {
		matches := slices.DeleteFunc(slices.Clone(cases), func(c benchCase) bool {
			return c.name != want && !strings.HasPrefix(c.name, want+"/")
		})
		if len(matches) == 0 {
			var names strings.Builder
			for _, c := range cases {
				names.WriteString("\n  " + c.name)
			}
			return nil, fmt.Errorf("no suite or case is named %q; there are:%s", want, &names)
		}
		chosen = append(chosen, matches...)
	}
	return chosen, nil
}
