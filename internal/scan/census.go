package scan

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"shardload/internal/fleet"
	"shardload/internal/group"
	"shardload/internal/value"
)

// Census finds the keys under a prefix that are not expected there, in bounded memory.
// Call Expect and Scan, then any of the other methods, and Close.
type Census struct {
	opts   Options
	seed   maphash.Seed
	recent [1 << 10]atomic.Uint64 // hashes, since a key's rows tend to come together

	mu   sync.Mutex
	keys *group.Spool // a key has Rows if it is expected, and a TTL if it was seen
}

// NewCensus makes an empty Census.
func NewCensus(opts Options) *Census {
	return &Census{opts: opts, seed: maphash.MakeSeed(), keys: opts.newSpool()}
}

// Close releases the disk space.
func (c *Census) Close() error { return c.keys.Close() }

// Expect notes a key, which may be repeated. It is safe for concurrent use.
func (c *Census) Expect(key []byte) error {
	hash := maphash.Bytes(c.seed, key)
	if c.recent[hash%uint64(len(c.recent))].Swap(hash) == hash {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.keys.Add(value.Value{Key: key, Rows: 1})
}

// Scan notes the keys on the servers that replica picks, as in Options.
func (c *Census) Scan(ctx context.Context, f *fleet.Fleet, replica int) error {
	opts := c.opts
	opts.Replica = replica
	return Retry(ctx, opts.RetryFor, func() error {
		return Each(ctx, f, opts, func(page Page) error {
			c.mu.Lock()
			defer c.mu.Unlock()
			for _, key := range page.Keys {
				if err := c.keys.Add(value.Value{Key: key, TTL: 1}); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// Count gives the numbers of different keys that were expected, and that were seen.
func (c *Census) Count(ctx context.Context) (expected, seen int64, err error) {
	err = c.keys.Each(ctx, func(v value.Value) error {
		expected, seen = expected+int64(min(v.Rows, 1)), seen+v.TTL
		return nil
	})
	return expected, seen, err
}

// Extra is a Source of the keys that were seen and not expected.
func (c *Census) Extra(ctx context.Context, sink group.Sink) error {
	return c.keys.Each(ctx, func(v value.Value) error {
		if v.Rows > 0 {
			return nil
		}
		return sink(v)
	})
}

// DeleteExtra is Delete for the keys of Extra.
func (c *Census) DeleteExtra(ctx context.Context, f *fleet.Fleet, pace Pace) (int64, error) {
	return DeleteChosen(ctx, f, c.opts.RetryFor, pace, func(unlink Visitor) error {
		layout, err := f.Refresh(ctx)
		if err != nil {
			return Transient(err)
		}
		return dealPages(ctx, layout, 0, c.Extra, unlink)
	})
}
