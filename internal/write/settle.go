package write

import (
	"context"
	"fmt"
	"time"

	"shardload/internal/fleet"
)

// settle sends the open batches, and returns when all that was routed is confirmed. It recovers
// from trouble for as long as it makes progress. With verify, each master must also answer a fresh
// checkpoint, and the fleet must still name it.
func (w *Writer) settle(verify bool) error {
	var todo backlog
	var retry retries
	for {
		w.mu.Lock()
		w.dispatch(&todo)
		w.drain(verify)
		var t troubles
		todo, t = w.salvage()
		if t.worst == nil || w.totals.Keys > retry.keys || retry.since.IsZero() {
			// The spell starts now, however long ago the lane failed: nothing was tried while input was awaited.
			retry = retries{since: time.Now().Add(-t.silent), keys: w.totals.Keys}
		}
		retry.cause = t.worst
		w.mu.Unlock()
		switch {
		case w.ctx.Err() != nil:
			return context.Cause(w.ctx)
		case isFinal(t.worst):
			return t.worst
		case t.worst == nil && (!verify || w.fleet.Kind() == fleet.Standalone):
			w.sweep(w.ctx)
			return nil
		case t.worst != nil:
			if err := w.backOff(&retry); err != nil {
				return err
			}
		}
		changed, err := w.relearn(&retry, t.worst)
		if err != nil {
			return err
		}
		if w.sweep(w.ctx); t.worst == nil && !changed {
			return nil
		}
	}
}

// drain waits until every lane is idle or has ended. The caller holds w.mu.
func (w *Writer) drain(verify bool) {
	for addr, m := range w.masters {
		if m.awaited {
			w.lane(addr)
		}
	}
	for _, l := range w.lanes {
		l.draining, l.checks.forced = true, verify
		l.wake.Broadcast()
	}
	// A lane that is idle may yet meet trouble, so all must be at rest at the same moment.
	for resting := false; !resting; {
		resting = true
		for _, l := range w.lanes {
			if trouble := l.trouble(); isFinal(trouble) {
				for _, other := range w.lanes {
					other.refuse(trouble)
				}
			}
			resting = resting && (l.ended || l.idle())
		}
		if !resting {
			w.changed.Wait()
		}
	}
	for _, l := range w.lanes {
		l.draining = false
	}
}

// retries tracks one spell of trouble.
type retries struct {
	cause error
	told  bool
	since time.Time // of the last progress
	tries int       // since then
	keys  int64     // confirmed by then
}

// backOff pauses before the next try, or says that there will be none.
func (w *Writer) backOff(r *retries) error {
	waited, patience := time.Since(r.since), w.patience(r.cause)
	if waited >= patience {
		if patience != w.opts.RetryFor {
			return r.cause
		}
		return fleet.GaveUp(waited, r.cause)
	}
	if waited > 10*time.Second && !r.told && w.opts.OnWaiting != nil {
		r.told = true
		w.opts.OnWaiting(r.cause)
	}
	pause := min(time.Millisecond<<min(r.tries, 9)-time.Millisecond, patience-waited)
	r.tries++
	return fleet.Sleep(w.ctx, pause)
}

// relearn adopts the fleet's present layout, and reports whether any master has left it.
func (w *Writer) relearn(r *retries, cause error) (changed bool, err error) {
	layout, err := w.fleet.Refresh(w.ctx)
	for ; err != nil; layout, err = w.fleet.Refresh(w.ctx) {
		if fleet.Permanent(err) {
			return false, err
		}
		if r.cause = err; cause != nil {
			r.cause = fmt.Errorf("%w; then: %v", cause, err) //nolint:errorlint // the first decides the patience
		}
		if err := w.backOff(r); err != nil {
			return false, err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, shard := range w.layout.Shards {
		if isMaster(layout, shard.Master) {
			continue
		}
		changed = true
		if l := w.lanes[shard.Master]; l != nil { // idle, so it holds nothing
			l.fail(errRetired)
			delete(w.lanes, shard.Master)
		}
	}
	w.bequeath(layout)
	w.adopt(layout)
	return changed, nil
}
