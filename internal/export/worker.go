package export

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"shardload/internal/readback"
	"shardload/internal/scan"
)

// flushBytes is how many bytes of rows a worker gathers before it takes its turn at the file.
const flushBytes = 256 << 10

// workersPerShard keep a server busy with one page while the rows of another are made.
const workersPerShard = 2

// queuedPages let the scan go on while the workers wait for the file.
const queuedPages = 8

// readAll hands each shard's pages to workers of its own.
func (e *exporter) readAll(ctx context.Context, keys scan.Options) error {
	tasks, ctx := errgroup.WithContext(ctx)
	queues := map[int]chan [][]byte{}
	queueOf := func(shard int) chan [][]byte {
		e.mu.Lock()
		defer e.mu.Unlock()
		if queues[shard] == nil {
			queue := make(chan [][]byte, queuedPages)
			for range workersPerShard {
				tasks.Go(func() error { return e.work(ctx, queue) })
			}
			queues[shard] = queue
		}
		return queues[shard]
	}
	tasks.Go(func() error {
		err := scan.Distinct(ctx, e.fleet, keys, func(page scan.Page) error {
			select {
			case queueOf(page.Shard) <- copyOf(page.Keys):
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
		for _, queue := range queues {
			close(queue)
		}
		return err
	})
	return tasks.Wait()
}

func copyOf(keys [][]byte) [][]byte {
	text, copies := bytes.Join(keys, nil), make([][]byte, len(keys))
	for i, key := range keys {
		copies[i], text = text[:len(key)], text[len(key):]
	}
	return copies
}

func (e *exporter) work(ctx context.Context, pages <-chan [][]byte) error {
	read := readback.Options{Replica: e.Scan.Replica, RetryFor: e.Scan.RetryFor}
	if e.Space != nil {
		read.Type = e.Space.StoredType()
	} else if e.Only != nil {
		read.Type, read.OnlyType = *e.Only, true
	}
	w := &worker{exporter: e, reader: readback.New(e.fleet, read), unpacker: readback.Unpacker{Space: e.Space}}
	defer w.reader.Close()
	for keys := range pages {
		if err := w.export(ctx, keys); err != nil {
			return err
		}
	}
	return nil
}

// worker turns pages of keys into rows.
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
