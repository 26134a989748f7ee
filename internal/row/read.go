// Package row turns files and streams into batches of values.
//
//	feeder ── chunks of whole records ──► workers ── batches, in input order ──► Read's caller
//
// One goroutine opens each source in turn, finds its format and header, and cuts it into chunks.
// Workers parse the chunks. A fixed number of chunks goes round, which bounds the memory.
package row

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"shardload/internal/fault"
	"shardload/internal/value"
)

// MaxRow is the most bytes that one row may take in its source, after decompression.
const MaxRow = 256 << 20

const (
	maxColumns = 1 << 16
	maxName    = 1 << 10 // bytes in a column's name, which a hash repeats for every row
	maxWorkers = 8
	chunkSize  = 128 << 10
	largeChunk = 4 << 20 // such a chunk travels alone
)

// ErrAllEmpty is in the error for input whose rows are all empty.
var ErrAllEmpty = errors.New("has a value to store")

// Totals counts rows. Headers and blank lines are not rows.
type Totals struct {
	Rows     int64 // rejected and empty ones included
	Rejected int64
	Empty    int64 // with nothing to store
}

// chunk is a run of records, and then what they gave. It belongs to the feeder, then to a worker
// until parsed is signalled, then to Read, which hands it back to the feeder.
type chunk struct {
	parse func(*worker, *chunk)
	data  []byte
	loan  value.Loan // for data
	line  int64      // of the first record that is yet to be parsed
	large bool

	parsed      chan struct{}
	batch       value.Batch
	rows, empty int64
	bad         []badRow
	err         error // ends the run, whatever the budget for bad rows
}

type badRow struct {
	line  int64
	text  []byte
	cause error
}

// Read parses the sources and calls emit with each batch, on this goroutine and in input order.
// The batch is reused once emit returns. Read returns promptly when ctx ends or emit fails;
// a read that is blocked on a stream is then left behind, and what it gets is dropped.
func Read(ctx context.Context, sources []Source, opts Options, emit func(*value.Batch) error) (Totals, error) {
	if err := opts.Validate(); err != nil {
		return Totals{}, err
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	count := min(runtime.GOMAXPROCS(0), maxWorkers)
	f := newFeeder(ctx, &opts, count+4)
	for range count {
		workers.Go(func() { work(ctx, f.unparsed, opts.Reshape) })
	}
	go f.run(sources)

	var totals Totals
	for {
		c, err := receive(ctx, f.ordered)
		if err != nil {
			return totals, err
		}
		if c == nil {
			break
		}
		if _, err := receive(ctx, c.parsed); err != nil {
			return totals, err
		}
		if err := totals.count(c, &opts); err != nil {
			return totals, err
		}
		if c.batch.Len() > 0 {
			if err := emit(&c.batch); err != nil {
				return totals, err
			}
		}
		if c.err != nil {
			return totals, c.err
		}
		f.recycle(c)
	}
	if f.err != nil {
		return totals, f.err
	}
	switch absent := f.members.absent(); {
	case absent.Names == nil || len(opts.Columns) > 0:
	case opts.OnAbsent != nil:
		opts.OnAbsent(absent)
	case absent.Err() != nil:
		return totals, absent.Err()
	}
	if !opts.Split && totals.Empty > 0 && totals.Empty == totals.Rows-totals.Rejected { // one share of a job may well hold only nulls
		return totals, fault.Inputf("none of the %d rows %w: check the column flags", totals.Rows, ErrAllEmpty)
	}
	return totals, nil
}

func work(ctx context.Context, chunks <-chan *chunk, reshape func(into, rows *value.Batch)) {
	var w worker
	for {
		c, err := receive(ctx, chunks)
		if err != nil {
			return
		}
		c.parse(&w, c)
		if reshape != nil {
			c.batch, w.rows = w.rows, c.batch
			c.batch.Reset()
			c.batch.Source = w.rows.Source
			reshape(&c.batch, &w.rows)
		}
		if c.large {
			w = worker{}
		}
		c.parsed <- struct{}{}
	}
}

func receive[T any](ctx context.Context, from <-chan T) (item T, err error) {
	select {
	case item = <-from:
	case <-ctx.Done():
	}
	return item, context.Cause(ctx)
}

// count adds a chunk's rows, and charges its bad ones to the budget.
func (t *Totals) count(c *chunk, opts *Options) error {
	t.Rows += c.rows
	t.Empty += c.empty
	for _, bad := range c.bad {
		err := fault.Inputf("%s:%d: %w", c.batch.Source, bad.line, bad.cause)
		if opts.MaxBadRows == 0 {
			return fmt.Errorf("%w (--max-bad-rows skips such rows)", err)
		}
		if t.Rejected == opts.MaxBadRows {
			return fmt.Errorf("%w (that is one more bad row than --max-bad-rows %d)", err, opts.MaxBadRows)
		}
		t.Rejected++
		if opts.OnReject != nil {
			opts.OnReject(err)
		}
		if opts.Rejects != nil {
			if !bytes.HasSuffix(bad.text, []byte{'\n'}) {
				bad.text = append(bytes.Clone(bad.text), '\n')
			}
			if _, err := opts.Rejects.Write(bad.text); err != nil {
				return fmt.Errorf("saving a rejected row: %w", err)
			}
		}
	}
	return nil
}
