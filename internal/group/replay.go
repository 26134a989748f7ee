package group

import (
	"context"
	"hash/maphash"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"shardload/internal/value"
)

// SampleShares is how many of its first shares a Spool can always give without reading its input again.
const SampleShares = 4

// trialSize is how much a Spool keeps before it trusts in a replay. Shuffled rows give themselves away sooner.
const trialSize = 2 << 20

// Reread hands emit the same rows that a Spool was given, in order.
type Reread func(ctx context.Context, emit func(*value.Batch) error) error

// replay is the state of a Spool that hopes that its input is grouped. After a trial it keeps only a sample.
//
//	a key comes back   in the trial   nothing is missing, so it goes on as any Spool
//	                   later          the input is read again, into the Spool
//	                   never          the input is read again, straight into a Joiner
type replay struct {
	sampling atomic.Bool      // the trial is over
	_        cpu.CacheLinePad // parsers read the above for each key, while the rest changes
	keys     *prints          // nil once it has given its verdict
	grouped  bool
	last     []byte // the key of the latest part
	passed   int64  // bytes that were not kept
}

// Skim tells a parser whose entries the Spool would not keep, and is nil if it keeps all.
// The function is safe for concurrent use.
func (s *Spool) Skim() func(key []byte) bool {
	r, seed := s.replay, s.seed
	if r == nil {
		return nil
	}
	return func(key []byte) bool { return r.sampling.Load() && maphash.Bytes(seed, key)%Shares >= SampleShares }
}

// passes notes a part during a replay, and reports whether it need not be kept.
func (s *Spool) passes(part *value.Value, hash uint64) bool {
	r := s.replay
	sampling := r.sampling.Load()
	if !sampling && s.size > int64(min(trialSize, s.opts.Memory/4)) {
		if sampling = r.keys.distinct(); !sampling {
			s.replay = nil
			return false
		}
		r.sampling.Store(true)
	}
	// Keys are compared, since two with one hash must count as a repeat.
	if r.keys != nil && string(r.last) != string(part.Key) {
		r.last = append(r.last[:0], part.Key...)
		if r.keys.add(hash); sampling && r.keys.memory > s.opts.Memory {
			r.keys = nil
		}
	}
	if !sampling || r.keys != nil && hash%Shares < SampleShares {
		return false
	}
	r.passed += int64(len(part.Key) + len(part.Body))
	return true
}

// settle leaves a replay only if the input is grouped. Otherwise the Spool then holds all of it.
func (s *Spool) settle(ctx context.Context) error {
	r := s.replay
	if !r.sampling.Load() {
		s.replay = nil
		return nil
	}
	if r.keys != nil {
		r.grouped, r.keys = r.keys.distinct(), nil
	}
	if r.grouped {
		return nil
	}
	*s = Spool{opts: s.opts, store: s.store, seed: s.seed}
	return s.opts.Reread(ctx, s.AddBatch)
}

// replayIn is EachIn for input that has proved to be grouped.
func (s *Spool) replayIn(ctx context.Context, from, to int, sink Sink) error {
	if all := sink; to-from < Shares {
		sink = func(v value.Value) error {
			if share := int(maphash.Bytes(s.seed, v.Key) % Shares); share < from || share >= to {
				return nil
			}
			return all(v)
		}
	}
	joiner := NewJoiner(s.opts.Joining, sink)
	if err := s.opts.Reread(ctx, joiner.AddBatch); err != nil {
		return err
	}
	return joiner.Flush()
}
