// Package export writes the keys under a prefix, or those of a dataset, as rows that a load takes back.
package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/keyspace"
	"shardload/internal/readback"
	"shardload/internal/scan"
	"shardload/internal/value"
)

// Options say what to export, and where to.
type Options struct {
	Scan  scan.Options    // its Prefix is that of the users' keys
	Space *keyspace.Space // nil for keys written in place
	Only  *value.Type     // other types are counted and left out
	Form

	Path   string    // "" for Stream
	Folder bool      // Path is an empty folder or none yet, and gets a file for each type
	Stream io.Writer // used if there is no Path
	Codec  string    // "" or one of Endings

	Exported *atomic.Int64 // if set, counts keys as they are read
	// Vouch, if set, is called after the last read. Its error fails the export.
	Vouch func() error
}

// Totals say what was written.
type Totals struct {
	Files   []*File
	LeftOut map[string]int64 // keys by type, under Only
}

// ErrNoKeys means that there was nothing to export, and so no file was written.
var ErrNoKeys = errors.New("found no keys")

type exporter struct {
	Options
	fleet *fleet.Fleet

	mu     sync.Mutex
	files  [value.List + 1]*File
	totals Totals
}

// Run exports. After an error there is no new file, and a stream ends in a row that no load takes.
func Run(ctx context.Context, f *fleet.Fleet, opts Options) (Totals, error) {
	e := &exporter{Options: opts, fleet: f, totals: Totals{LeftOut: map[string]int64{}}}
	defer e.close()
	if err := e.checkPath(); err != nil {
		return e.totals, err
	}
	keys := opts.Scan
	if keys.Routed = true; opts.Space != nil {
		if keys.Prefix = opts.Space.KeyPrefix(); !opts.Space.Packed() {
			keys.Prefix += opts.Scan.Prefix
		}
	}
	err := e.readAll(ctx, keys)
	if err == nil && opts.Vouch != nil {
		err = opts.Vouch()
	}
	if err == nil && len(e.totals.Files) == 0 {
		err = ErrNoKeys
	}
	for _, step := range []func(*File) error{(*File).finish, (*File).reveal} {
		for i := 0; i < len(e.totals.Files) && err == nil; i++ {
			err = step(e.totals.Files[i])
		}
	}
	return e.totals, err
}

// checkPath refuses a folder whose old files could pass for part of this export.
func (e *exporter) checkPath() error {
	if !e.Folder {
		return nil
	}
	if err := os.MkdirAll(e.Path, 0o777); err != nil {
		return err
	}
	entries, err := os.ReadDir(e.Path)
	for _, entry := range entries {
		if entry.Name()[0] != '.' {
			return fault.Usagef("the folder %s already holds %s: name an empty or new one", e.Path, fault.Quote(entry.Name()))
		}
	}
	return err
}

func (e *exporter) close() {
	for _, file := range e.totals.Files {
		file.discard()
	}
}

// file is where v's rows go.
func (e *exporter) file(v readback.Found) (_ *File, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.files[v.Type] != nil {
		return e.files[v.Type], nil
	}
	path := e.Path
	if e.Folder {
		path = filepath.Join(path, v.Type.String()+"."+e.Format+Endings[e.Codec])
	} else if len(e.totals.Files) > 0 {
		return nil, fault.Usagef("key %s is a %s and others are %s keys, but a file holds one type "+
			"(--output FOLDER/ writes a file for each, and --type picks one)", fault.Quote(v.Key), v.Type, e.totals.Files[0].Type)
	}
	if e.files[v.Type], err = create(path, v.Type, &e.Options); err == nil {
		e.totals.Files = append(e.totals.Files, e.files[v.Type])
	}
	return e.files[v.Type], err
}

func (e *exporter) leaveOut(v readback.Found) error {
	if e.Only == nil || e.Space != nil {
		return fmt.Errorf("key %s is a %s, which rows cannot hold (--type picks one type and leaves the others out)", fault.Quote(v.Key), v.Unread)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.totals.LeftOut[v.Unread]++
	return nil
}
