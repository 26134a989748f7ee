package group

import (
	"bytes"
	"cmp"
	"context"
	"hash/maphash"

	"shardload/internal/fault"
	"shardload/internal/value"
)

// SampleShares is how many of its first shares a Spool can always give without reading its input again.
const SampleShares = 4

// largeRow is the size from which reading a row again costs less than keeping it.
const largeRow = 512

// Reread hands emit the same batches of parts that a Spool was given, in order.
type Reread func(ctx context.Context, emit func(*value.Batch) error) error

// replay is the state of a Spool that keeps only a sample, in the hope that its input is grouped.
type replay struct {
	guard     *Guard // nil once it has given its verdict
	ungrouped bool
	last      []byte // the key of the latest part
	size      int64
}

func worthReplaying(first *value.Batch) bool {
	rows := 0
	for i := range first.Len() {
		rows += first.At(i).Rows
	}
	return first.Size() >= largeRow*rows
}

func (s *Spool) shareOf(key []byte) int { return int(maphash.Bytes(s.seed, key) % Shares) }

// note stands in for keep during a replay.
func (s *Spool) note(part *value.Value) error {
	r := s.replay
	r.size += int64(len(part.Key) + len(part.Body))
	if r.guard != nil && !bytes.Equal(r.last, part.Key) {
		r.last = append(r.last[:0], part.Key...)
		if said := r.guard.Add(*part); said != nil {
			return r.conclude(said)
		}
	}
	if r.ungrouped || s.shareOf(part.Key) >= SampleShares {
		return nil
	}
	return s.keep(part)
}

// conclude takes the guard's last word, and returns it if that is a failure and no verdict.
func (r *replay) conclude(said error) error {
	closing := r.guard.Close()
	r.guard, r.ungrouped = nil, said != nil
	if fault.Status(said) == fault.StatusInput {
		return closing
	}
	return cmp.Or(said, closing)
}

// settle ends a replay of input that has proved not to be grouped, by reading all of it into the Spool.
func (s *Spool) settle(ctx context.Context) error {
	r := s.replay
	if r.guard != nil {
		if err := r.conclude(r.guard.Finish(ctx)); err != nil {
			return err
		}
	}
	if !r.ungrouped {
		return nil
	}
	reread := s.opts.Reread
	s.opts.Reread = nil
	*s = Spool{opts: s.opts, store: s.store, seed: s.seed}
	return reread(ctx, s.AddBatch)
}

// replayIn is EachIn for input that has proved to be grouped.
func (s *Spool) replayIn(ctx context.Context, from, to int, sink Sink) error {
	joiner := NewJoiner(s.opts.Joining, func(v value.Value) error {
		if share := s.shareOf(v.Key); share < from || share >= to {
			return nil
		}
		return sink(v)
	})
	if err := s.opts.Reread(ctx, joiner.AddBatch); err != nil {
		return err
	}
	return joiner.Flush()
}
