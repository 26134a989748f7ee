package export

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"shardload/internal/value"
)

const syncBytes = 8 << 20

// Endings are those of the codecs that an export can be compressed with.
var Endings = map[string]string{"gzip": ".gz", "zstd": ".zst", "snappy": ".sz"}

func compressor(codec string, w io.Writer) (io.WriteCloser, error) {
	switch codec {
	case "gzip":
		return gzip.NewWriter(w), nil
	case "zstd":
		return zstd.NewWriter(w)
	case "snappy":
		return s2.NewWriter(w, s2.WriterSnappyCompat()), nil
	}
	return nil, nil
}

// File is the rows of one type.
//
// A file is written under a hidden name until all is there. A stream cannot be taken back, so the end
// of the latest row is withheld: if the export stops, what was written ends in a bad row.
type File struct {
	Path       string // "" for the stream
	Type       value.Type
	Keys, Rows int64
	LongestTTL int64 // in milliseconds, also if TTLs were left out

	mu         sync.Mutex // held by a worker for all rows of a key
	to         io.Writer
	compressor io.WriteCloser
	file       *os.File
	rename     string // what the file becomes
	withheld   []byte
	unsynced   int
	syncs      errgroup.Group // one at a time, so that the disk works while the servers do
}

func create(path string, t value.Type, opts *Options) (f *File, err error) {
	f = &File{Path: path, Type: t, to: opts.Stream, withheld: opts.header(t)}
	if f.syncs.SetLimit(1); path != "" {
		if f.file, f.rename, err = openHidden(path); err != nil {
			return nil, err
		}
		f.to = f.file
	}
	if f.compressor, err = compressor(opts.Codec, f.to); f.compressor != nil {
		f.to = f.compressor
	}
	return f, err
}

// openHidden opens a new file beside path, or path itself if that is a pipe or a device.
func openHidden(path string) (file *os.File, rename string, err error) {
	mode := os.FileMode(0o666)
	if old, err := os.Stat(path); err == nil && !old.Mode().IsRegular() {
		file, err = os.OpenFile(path, os.O_WRONLY, 0)
		return file, "", err
	} else if err == nil {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, "", err
		}
		mode = old.Mode().Perm()
	}
	hidden := filepath.Join(filepath.Dir(path), ".export-"+rand.Text()[:8]+".partial")
	file, err = os.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		err = fmt.Errorf("cannot create %s: %w", path, failure.Err)
	}
	return file, path, err
}

// signatures make a load take a file for compressed, Parquet or marked with a BOM.
var signatures = []string{"\x1f", "\x04", "(\xb5", "P*M\x18", "BZh", "PAR1", "\xef", "\xfe", "\xff"}

// write empties r into the file. The caller holds the lock.
func (f *File) write(r *rows) error {
	if len(r.text) == 0 {
		return nil
	}
	if f.Rows == 0 && f.withheld == nil && slices.ContainsFunc(signatures, func(s string) bool { return bytes.HasPrefix(r.text, []byte(s)) }) {
		f.withheld = []byte{'\n'}
	}
	_, err := f.to.Write(f.withheld)
	if err == nil {
		_, err = f.to.Write(r.text[:r.lastCut])
	}
	f.withheld = append(f.withheld[:0], r.text[r.lastCut:]...)
	if f.unsynced += len(r.text); f.unsynced >= syncBytes && f.rename != "" && f.syncs.TryGo(f.file.Sync) {
		f.unsynced = 0
	}
	f.Keys, f.Rows, f.LongestTTL = f.Keys+r.keys, f.Rows+r.rows, max(f.LongestTTL, r.longestTTL)
	*r = rows{text: r.text[:0]}
	return err
}

// finish writes all that is left, and makes it durable.
func (f *File) finish() error {
	_, err := f.to.Write(f.withheld)
	if err == nil && f.compressor != nil {
		err = f.compressor.Close()
	}
	if err == nil && f.rename != "" {
		err = cmp.Or(f.syncs.Wait(), f.file.Sync())
	}
	if err == nil && f.file != nil {
		err = f.file.Close()
	}
	return err
}

func (f *File) reveal() error {
	if f.rename == "" {
		return nil
	}
	return os.Rename(f.file.Name(), f.rename)
}

// discard removes the file, unless it was revealed.
func (f *File) discard() {
	if f.file != nil {
		_ = f.file.Close()
	}
	if f.rename != "" {
		_ = os.Remove(f.file.Name())
	}
}
