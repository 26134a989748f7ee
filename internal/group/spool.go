package group

import (
	"context"
	"hash/maphash"

	"golang.org/x/sync/errgroup"

	"shardload/internal/value"
)

// Shares is the number of parts into which a Spool deals keys by their hash.
const Shares = 256

// Options configures a Spool.
type Options struct {
	Joining Joining
	Memory  int    // bytes to hold before spilling
	TempDir string // "" is the system's
	Reread  Reread // if set, rows that prove to be grouped are read again and not kept
}

// Spool gathers parts of keys in any order and gives back whole values.
//
// Nothing is sorted. Each part is appended to the share that its key's hash picks, so a share holds
// whole keys with their rows in input order, and is small enough to group with a hash table.
// When memory is full, all shares move their blocks to disk. A share that is still too large to
// load is dealt out again under another hash.
type Spool struct {
	opts   Options
	store  *store
	seed   maphash.Seed
	shares [Shares]share
	memory int // in the shares' blocks
	size   int64
	replay *replay
}

// share is a run of records: first those on disk, then those in memory.
type share struct {
	extents  []extent
	blocks   [][]byte
	size     int64
	hash     uint64 // of its first key
	manyKeys bool
}

// NewSpool makes an empty Spool. Close releases its disk space.
func NewSpool(opts Options) *Spool {
	blockSize := min(max(opts.Memory/Shares/8, 1<<10), 128<<10)
	s := &Spool{opts: opts, store: &store{dir: opts.TempDir, blockSize: blockSize, slabBudget: opts.Memory - slabSize}, seed: maphash.MakeSeed()}
	if opts.Reread != nil {
		s.replay = &replay{keys: new(prints)}
	}
	return s
}

// Close releases the disk space.
func (s *Spool) Close() error { return s.store.close() }

// Size is the bytes in all records added so far.
func (s *Spool) Size() int64 {
	if s.replay != nil {
		return s.size + s.replay.passed
	}
	return s.size
}

// AddBatch copies all parts in batch.
func (s *Spool) AddBatch(batch *value.Batch) error {
	var part value.Value
	var err error
	if s.replay != nil {
		s.replay.passed += int64(batch.Skimmed)
	}
	for i := 0; i < batch.Len() && err == nil; i++ {
		batch.Load(i, &part)
		err = s.add(&part)
	}
	return err
}

// Add copies one part of a key.
func (s *Spool) Add(part value.Value) error { return s.add(&part) }

func (s *Spool) add(part *value.Value) error {
	hash := maphash.Bytes(s.seed, part.Key)
	if s.replay != nil && s.passes(part, hash) {
		return nil
	}
	sh := &s.shares[hash%Shares]
	need, last := len(part.Key)+len(part.Body)+value.RecordOverhead, len(sh.blocks)-1
	if last < 0 || cap(sh.blocks[last])-len(sh.blocks[last]) < need {
		if s.memory >= s.opts.Memory {
			if err := s.spill(); err != nil {
				return err
			}
		}
		if sh.size == 0 {
			sh.hash = hash
		}
		// Blocks start small, so that a small input stays small.
		block := s.store.block(max(need, int(min(4*sh.size+1<<10, int64(s.store.blockSize)))))
		sh.blocks, last = append(sh.blocks, block), len(sh.blocks)
		s.memory += cap(block)
	}
	before := len(sh.blocks[last])
	sh.blocks[last] = value.AppendRecord(sh.blocks[last], part)
	added := int64(len(sh.blocks[last]) - before)
	sh.size += added
	s.size += added
	sh.manyKeys = sh.manyKeys || hash != sh.hash
	return nil
}

func (s *Spool) spill() error {
	for i := range s.shares {
		sh := &s.shares[i]
		for _, block := range sh.blocks {
			at, err := s.store.write(block)
			if err != nil {
				return err
			}
			sh.extents = append(sh.extents, at)
		}
		s.store.recycle(sh.blocks...)
		sh.blocks = nil
	}
	s.memory = 0
	return nil
}

// Each hands every key to sink once, whole, in no set order. Call it after the last Add.
func (s *Spool) Each(ctx context.Context, sink Sink) error { return s.EachIn(ctx, 0, Shares, sink) }

// EachIn is Each for the shares from from up to to. Any share is a fair sample of the keys.
func (s *Spool) EachIn(ctx context.Context, from, to int, sink Sink) error {
	if s.replay != nil {
		if err := s.settle(ctx); err != nil {
			return err
		}
	}
	if s.replay != nil && to > SampleShares {
		return s.replayIn(ctx, from, to, sink)
	}
	// One goroutine owns the store and fills a table while the caller empties the other.
	empty, full := make(chan *table, 2), make(chan *table, 2)
	empty <- new(table)
	empty <- new(table)
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		defer close(full)
		return s.fillTables(ctx, s.shares[from:to], empty, full)
	})
	tasks.Go(func() error {
		joiner := NewJoiner(s.opts.Joining, sink)
		for t := range full {
			if err := t.each(joiner); err != nil {
				return err
			}
			empty <- t
		}
		return nil
	})
	return tasks.Wait()
}

func (s *Spool) fillTables(ctx context.Context, shares []share, empty <-chan *table, full chan<- *table) error {
	if s.store.file != nil {
		if err := s.spill(); err != nil { // makes room for the tables
			return err
		}
	}
	for i := range shares {
		sh := &shares[i]
		// A table can take as much again as its records, and there are two.
		tooLarge := sh.size > int64(s.opts.Memory/8)
		if tooLarge && sh.manyKeys {
			again := &Spool{opts: s.opts, store: s.store, seed: maphash.MakeSeed()}
			again.opts.Memory = max(s.opts.Memory/2, Shares<<10)
			if err := s.scan(sh, again.Add); err != nil {
				return err
			}
			if err := again.fillTables(ctx, again.shares[:], empty, full); err != nil {
				return err
			}
			continue
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case t := <-empty:
			if err := s.fill(t, sh, tooLarge); err != nil {
				return err
			}
			full <- t
		}
	}
	return nil
}

// fill loads a share into t. A share of one huge key is joined as it is read, which drops its
// repeats and refuses it if it passes the limit.
func (s *Spool) fill(t *table, sh *share, oneHugeKey bool) error {
	s.store.recycle(t.borrowed...)
	t.borrowed = t.borrowed[:0]
	if oneHugeKey {
		joiner := NewJoiner(s.opts.Joining, func(v value.Value) error {
			t.index([][]byte{value.AppendRecord(nil, &v)})
			return nil
		})
		if err := s.scan(sh, joiner.Add); err != nil {
			return err
		}
		return joiner.Flush()
	}
	for _, at := range sh.extents {
		block, err := s.store.read(at)
		if err != nil {
			return err
		}
		t.borrowed = append(t.borrowed, block)
	}
	t.index(t.borrowed, sh.blocks)
	return nil
}

// scan hands a share's records to sink in the order in which they were added.
func (s *Spool) scan(sh *share, sink Sink) error {
	for _, at := range sh.extents {
		block, err := s.store.read(at)
		if err == nil {
			err = value.EachRecord(block, sink)
		}
		if err != nil {
			return err
		}
		s.store.recycle(block)
	}
	for _, block := range sh.blocks {
		if err := value.EachRecord(block, sink); err != nil {
			return err
		}
	}
	return nil
}
