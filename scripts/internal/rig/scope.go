// Package rig is what the benchmark and the demo share: using redistest outside
// a test, and running programs while measuring them.
package rig

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// A Scope stands in for a test: it owns servers, and ends at the first failure.
type Scope struct{ cleanups []func() }

type failure struct{ error }

// Within runs f, then its cleanups, and returns what f passed to Fatalf.
func Within(f func(*Scope)) (err error) {
	s := new(Scope)
	defer func() {
		for _, cleanup := range slices.Backward(s.cleanups) {
			cleanup()
		}
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	f(s)
	return nil
}

func (s *Scope) Helper()          {}
func (s *Scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

// Fatalf ends the scope. Call it from the goroutine that called Within.
func (s *Scope) Fatalf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// Check ends the scope if err is not nil.
func (s *Scope) Check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Open opens a file until the scope ends.
func (s *Scope) Open(path string) *os.File {
	file, err := os.Open(path)
	s.Check(err)
	s.Cleanup(func() { _ = file.Close() })
	return file
}

// TempDir makes a folder that is removed when the scope ends.
func (s *Scope) TempDir() string {
	dir, err := os.MkdirTemp("", "shardload-")
	s.Check(err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// WriteFile makes a file appear whole or not at all, and returns its path.
func (s *Scope) WriteFile(path string, write func(io.Writer) error) string {
	s.Check(os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.CreateTemp(filepath.Dir(path), "partial-")
	s.Check(err)
	defer os.Remove(file.Name())
	defer file.Close()
	s.Check(write(file))
	s.Check(file.Sync()) // or the kernel would write it out during a timing
	s.Check(os.Rename(file.Name(), path))
	return path
}
