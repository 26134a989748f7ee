package scan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/resp"
	"shardload/internal/route"
)

// unlinkSize keeps one UNLINK short: it frees values of up to 64 parts on the spot.
const unlinkSize = 100

// Pace bounds what deleting may ask of the servers.
type Pace struct {
	MaxRate     float64 // keys a second, all shards together; 0 for no limit
	MinReplicas *int
	Deleted     *atomic.Int64      // if set, counts keys as they go
	OnUnchecked func(check string) // if set, hears of a check that a server does not allow
}

// Delete removes the keys that opts describe, and returns how many went, also after an error.
// When it succeeds, every online replica has confirmed that. It refuses an empty prefix.
func Delete(ctx context.Context, f *fleet.Fleet, opts Options, pace Pace) (int64, error) {
	if opts.Prefix == "" {
		return 0, fault.Usagef("an empty prefix would delete every key")
	}
	return DeleteChosen(ctx, f, opts.RetryFor, pace, func(unlink Visitor) error { return Each(ctx, f, opts, unlink) })
}

// DeleteChosen is Delete for the pages that pass hands to unlink. After a fault it calls pass again.
func DeleteChosen(ctx context.Context, f *fleet.Fleet, retryFor time.Duration, pace Pace, pass func(unlink Visitor) error) (int64, error) {
	d := &deleter{fleet: f, pace: pace, patience: retryFor}
	for {
		// A pass that got somewhere before its fault earns the full patience again.
		began := d.deleted.Load()
		err := Retry(ctx, retryFor, func() error {
			err := d.run(ctx, pass)
			if _, passing := errors.AsType[transientError](err); passing && retryFor > 0 && d.deleted.Load() > began {
				return errProgress
			}
			return err
		})
		if !errors.Is(err, errProgress) {
			return d.deleted.Load(), err
		}
	}
}

var errProgress = errors.New("some keys were deleted before the fault")

type deleter struct {
	fleet     *fleet.Fleet
	pace      Pace
	patience  time.Duration
	deleted   atomic.Int64
	unchecked sync.Once

	mu      sync.Mutex
	masters map[string]*master // of this pass; each belongs to its shard's visitor
	nextKey time.Time          // under MaxRate
}

func (d *deleter) run(ctx context.Context, pass func(Visitor) error) error {
	d.masters = map[string]*master{}
	defer func() {
		for _, m := range d.masters {
			m.link.Close()
		}
	}()
	err := pass(func(page Page) error {
		m, err := d.master(ctx, page.Addr)
		if err != nil {
			return err
		}
		return d.unlink(ctx, m, page.Keys)
	})
	if err != nil {
		return err
	}
	// Also the masters with nothing left to delete: an earlier pass may have ended unconfirmed.
	for _, shard := range d.fleet.Layout().Shards {
		if _, err := d.master(ctx, shard.Master); err != nil {
			return err
		}
	}
	for _, addr := range slices.Sorted(maps.Keys(d.masters)) {
		if err := d.confirm(ctx, d.masters[addr], true); err != nil {
			return err
		}
	}
	return nil
}

func (d *deleter) master(ctx context.Context, addr string) (m *master, err error) {
	d.mu.Lock()
	m = d.masters[addr]
	d.mu.Unlock()
	if m != nil {
		return m, nil
	}
	if m, err = d.meet(ctx, addr); err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.masters[addr] = m
	}
	return m, err
}

func (d *deleter) unlink(ctx context.Context, m *master, keys [][]byte) error {
	defer m.link.CloseWhen(ctx)()
	step := PageSize
	if d.pace.MaxRate > 0 {
		step = int(min(max(d.pace.MaxRate/50, 1), PageSize))
	}
	for keys := range slices.Chunk(keys, step) {
		if err := d.admit(ctx, len(keys)); err != nil {
			return err
		}
		commands := 0
		for m.request = m.request[:0]; len(keys) > 0; commands++ {
			n := Run(d.fleet, keys, unlinkSize)
			m.request = resp.AppendBulk(resp.AppendArray(m.request, 1+n), "UNLINK")
			for _, key := range keys[:n] {
				m.request = resp.AppendBulk(m.request, key)
			}
			keys = keys[n:]
		}
		if err := d.exchange(m, commands); err != nil {
			return m.link.Explain("UNLINK", err)
		}
		if m.unconfirmed += int64(len(m.request)); m.unconfirmed >= m.window {
			if err := d.confirm(ctx, m, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// exchange reads every reply even after a refusal, so that the count is right.
func (d *deleter) exchange(m *master, commands int) (refusal error) {
	if err := m.link.Send(m.request); err != nil {
		return err
	}
	for range commands {
		reply, err := m.link.Replies.Skim()
		if err != nil {
			return err
		}
		if reply.Err != "" {
			refusal = reply.Err
		}
		d.deleted.Add(reply.Int)
		if d.pace.Deleted != nil {
			d.pace.Deleted.Add(reply.Int)
		}
	}
	return refusal
}

// Run is how many of the first keys, up to most, one command may name: on a Cluster, those of one slot.
func Run(f *fleet.Fleet, keys [][]byte, most int) int {
	most = min(most, len(keys))
	if f.Kind() != fleet.Cluster {
		return most
	}
	n, slot := 1, route.Slot(keys[0])
	for n < most && route.Slot(keys[n]) == slot {
		n++
	}
	return n
}

// admit waits until MaxRate allows that many more keys.
func (d *deleter) admit(ctx context.Context, keys int) error {
	if d.pace.MaxRate == 0 {
		return nil
	}
	d.mu.Lock()
	// Sleeps overshoot, so a little unused time carries over.
	if earliest := time.Now().Add(-10 * time.Millisecond); d.nextKey.Before(earliest) {
		d.nextKey = earliest
	}
	d.nextKey = d.nextKey.Add(time.Duration(float64(keys) / d.pace.MaxRate * float64(time.Second)))
	rest := time.Until(d.nextKey)
	d.mu.Unlock()
	return fleet.Sleep(ctx, rest)
}
