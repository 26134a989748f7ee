package scan

import (
	"cmp"
	"context"
	"sync/atomic"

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
	s := newSieve(opts)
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
	clear(s.tables[:])
	return dealPages(ctx, f.Layout(), opts.Replica, s.rest.Each, visit)
}

func (o Options) halfMemory() int { return cmp.Or(o.Memory, 128<<20) / 2 }

// newSpool makes a spool for bare keys.
func (o Options) newSpool() *group.Spool {
	return group.NewSpool(group.Options{Joining: group.Joining{Type: value.List}, Memory: o.halfMemory(), TempDir: o.TempDir})
}
