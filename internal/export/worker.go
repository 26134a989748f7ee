package export

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"shardload/internal/readback"
)

// flushBytes is how many bytes of rows a shard gathers before it takes its turn at the file.
const flushBytes = 256 << 10

// worker exports the pages of one shard.
type worker struct {
	*exporter
	reader   *readback.Reader
	unpacker readback.Unpacker
	pending  rows
	to       *File // of the pending rows
}

func (w *worker) export(ctx context.Context, keys [][]byte) error {
	add := w.add
	err := w.reader.Read(ctx, keys, func(_ int, found readback.Found) error {
		switch {
		case found.Missing: // since the scan
			return nil
		case found.Unread != "":
			return w.leaveOut(found)
		}
		return w.unpacker.Each(found, add)
	})
	if err != nil {
		return err
	}
	return w.flush()
}

func (w *worker) add(v readback.Found) (err error) {
	if w.Space != nil && !bytes.HasPrefix(v.Key, []byte(w.Scan.Prefix)) {
		return nil
	}
	if w.to == nil || w.to.Type != v.Type || len(w.pending.text) >= flushBytes {
		if err = w.flush(); err == nil {
			w.to, err = w.file(v)
		}
		if err != nil {
			return err
		}
	}
	// A large key is written as it goes, and keeps the file until its last row so that its rows stay together.
	large := len(v.Body)+v.Len*len(v.Key) > flushBytes
	if w.pending.keys++; large {
		w.to.mu.Lock()
		defer w.to.mu.Unlock()
	}
	err = EachEntry(v, func(first, content []byte) error {
		if large && len(w.pending.text) >= flushBytes {
			if err := w.write(); err != nil {
				return err
			}
		}
		return w.pending.add(&w.Form, &v, first, content)
	})
	if err == nil && large {
		return w.write()
	}
	return err
}

func (w *worker) flush() error {
	if w.to == nil {
		return nil
	}
	w.to.mu.Lock()
	defer w.to.mu.Unlock()
	return w.write()
}

func (w *worker) write() error {
	if w.Exported != nil {
		w.Exported.Add(w.pending.keys)
	}
	if err := w.to.write(&w.pending); err != nil {
		return fmt.Errorf("cannot write %s: %w", cmp.Or(w.to.Path, "the rows"), err)
	}
	return nil
}
