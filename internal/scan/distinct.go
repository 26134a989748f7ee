package scan

import (
	"cmp"
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"shardload/internal/fleet"
	"shardload/internal/group"
	"shardload/internal/value"
)

// Count is the number of different keys, as one undisturbed pass found them.
func Count(ctx context.Context, f *fleet.Fleet, opts Options) (int64, error) {
	var count atomic.Int64
	err := Retry(ctx, opts.RetryFor, func() error {
		count.Store(0) // a failover may have lost keys that the last pass saw
		return distinct(ctx, f, opts, func(pass func() error) error { return pass() }, func(page Page) error {
			count.Add(int64(len(page.Keys)))
			return nil
		})
	})
	return count.Load(), err
}

// Distinct visits each key exactly once, even if it takes several passes.
// When keys are too many to remember, the rest go to disk and are visited after the scan.
func Distinct(ctx context.Context, f *fleet.Fleet, opts Options, visit Visitor) error {
	return distinct(ctx, f, opts, func(pass func() error) error { return Retry(ctx, opts.RetryFor, pass) }, visit)
}

func distinct(ctx context.Context, f *fleet.Fleet, opts Options, run func(pass func() error) error, visit Visitor) error {
	memory := cmp.Or(opts.Memory, 128<<20) / 2
	s := sieve{
		seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		seen:  map[[2]uint64]struct{}{}, room: memory / bytesToRemember,
		rest: group.NewSpool(group.Options{Joining: group.Joining{Type: value.List}, Memory: memory, TempDir: opts.TempDir}),
	}
	defer s.rest.Close()
	err := run(func() error {
		return Each(ctx, f, opts, func(page Page) (err error) {
			if page.Keys, err = s.sift(page.Keys); err != nil || len(page.Keys) == 0 {
				return err
			}
			return visit(page)
		})
	})
	if err != nil || s.rest.Size() == 0 {
		return err
	}
	s.seen = nil
	return Deal(ctx, f.Layout(), opts.Replica, visit, func(ctx context.Context, add func([]byte) error) error {
		return s.rest.Each(ctx, func(v value.Value) error { return add(v.Key) })
	})
}

// bytesToRemember is the most that a map takes for one entry of a sieve.
const bytesToRemember = 40

// sieve tells new keys from repeats by a hash of 128 bits. Once it is full, it sets new keys aside.
type sieve struct {
	seeds [2]maphash.Seed
	room  int

	mu   sync.Mutex
	seen map[[2]uint64]struct{}
	rest *group.Spool
}

// sift keeps the keys that are certain to be new.
func (s *sieve) sift(keys [][]byte) ([][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fresh := keys[:0]
	for _, key := range keys {
		hash := [2]uint64{maphash.Bytes(s.seeds[0], key), maphash.Bytes(s.seeds[1], key)}
		if before := len(s.seen); before < s.room {
			if s.seen[hash] = struct{}{}; len(s.seen) > before {
				fresh = append(fresh, key)
			}
		} else if _, repeat := s.seen[hash]; !repeat {
			if err := s.rest.Add(value.Value{Key: key}); err != nil {
				return nil, err
			}
		}
	}
	return fresh, nil
}

// Deal sorts the keys that produce adds into pages of their shards, and visits those as Each would.
// add copies the key.
func Deal(ctx context.Context, layout *fleet.Layout, replica int, visit Visitor,
	produce func(ctx context.Context, add func(key []byte) error) error,
) error {
	tasks, ctx := errgroup.WithContext(ctx)
	open, queues := make([]value.Batch, len(layout.Shards)), make([]chan value.Batch, len(layout.Shards))
	for i, shard := range layout.Shards {
		queues[i] = make(chan value.Batch, 1)
		tasks.Go(func() (err error) {
			page := Page{Shard: i}
			if page.Addr, err = Server(shard, replica); err != nil {
				return err
			}
			for batch := range queues[i] {
				page.Keys = page.Keys[:0]
				for k := range batch.Len() {
					page.Keys = append(page.Keys, batch.At(k).Key)
				}
				if err := visit(page); err != nil {
					return err
				}
			}
			return nil
		})
	}
	send := func(shard, least int) error {
		if open[shard].Len() < least {
			return nil
		}
		select {
		case queues[shard] <- open[shard]:
			open[shard] = value.Batch{}
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	tasks.Go(func() error {
		err := produce(ctx, func(key []byte) error {
			shard := layout.Router.Shard(key)
			open[shard].Append(value.Value{Key: key})
			return send(shard, PageSize)
		})
		for shard, queue := range queues {
			if err == nil {
				err = send(shard, 1)
			}
			close(queue)
		}
		return err
	})
	return tasks.Wait()
}
