package relay

import (
	"context"
	"fmt"
	"sync"
	"time"

	"shardload/internal/dataset"
)

// The follower looks up the current version: at intervals, when a switch is announced, and for
// reads that missed. However many of those wait, one look-up is in flight.
type follower struct {
	wanted signal
	record string // of the view's version, as the registry holds it

	mu   sync.Mutex
	next *lookUp // not yet begun
}

type lookUp struct {
	done chan struct{}
	err  error
}

// confirm returns after a look-up that began after this call.
//
// A key is removed only after its version has ceased to be current, on the replicas too. So if the
// view still has the version in which a read missed, the key was truly absent.
func (r *Relay) confirm(ctx context.Context) error {
	f := &r.follower
	f.mu.Lock()
	if f.next == nil {
		f.next = &lookUp{done: make(chan struct{})}
		f.wanted.raise()
	}
	next := f.next
	f.mu.Unlock()
	select {
	case <-next.done:
		return next.err
	case <-ctx.Done():
		return ctx.Err()
	case <-r.life.Done():
		return ErrClosed
	}
}

func (r *Relay) follow() {
	f := &r.follower
	f.mu.Lock()
	awaited := f.next
	f.next = nil
	f.mu.Unlock()
	err := r.lookUpVersion()
	if awaited != nil {
		awaited.err = err
		close(awaited.done)
	}
}

// homeLink is always the same server while that is healthy, since two may differ for a moment.
func (r *Relay) homeLink() (*link, error) {
	v := r.view.Load()
	if l, _ := v.shards[v.home].pick(0); l != nil {
		return l, nil
	}
	return nil, v.shards[v.home].problem
}

func (r *Relay) lookUpVersion() error {
	l, err := r.homeLink()
	if err != nil {
		return err
	}
	name, old, label := r.opts.Dataset, r.Version(), ""
	if old != nil {
		label = old.Label
	}
	for {
		// The record is read each time, because a label can be retired and used again.
		texts, err := l.ask([]string{"HGET", dataset.RegistryKey(name), dataset.VersionField + label}, []string{"GET", dataset.PointerKey(name)})
		if err != nil {
			r.resurvey.raise()
			r.relayout.raise()
			return fmt.Errorf("reading the current version of dataset %s: %w", name, err)
		}
		switch record, current := texts[0], texts[1]; {
		case current == "":
			return fmt.Errorf("dataset %s: %w: no version of it has been published here", name, dataset.ErrNotFound)
		case current != label:
			label = current
		case record == "":
			return dataset.Missing(name, label)
		case record == r.follower.record && label == old.Label:
			return nil
		default:
			return r.adopt(old, label, record)
		}
	}
}

func (r *Relay) adopt(old *dataset.Version, label, record string) error {
	version, err := dataset.Parse(r.opts.Dataset, label, record)
	if err != nil {
		return err
	}
	r.follower.record = record
	if old == nil || old.Label != label || old.Begun != version.Begun {
		r.survey(version)
		r.opts.Notef("reading %v", version)
	}
	return nil
}

// listen hears switches from the server that look-ups go to, until another takes its place.
// It only makes them known sooner, so a failure needs no more than another try.
func (r *Relay) listen() {
	l, err := r.homeLink()
	if err != nil {
		return
	}
	conn, err := r.fleet.Dial(r.life, l.addr)
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(r.life)
	defer cancel()
	r.tasks.Go(func() {
		defer conn.Close()
		for now := l; now == l; now, _ = r.homeLink() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(layoutEvery):
			}
		}
	})
	// After a refusal nothing arrives, and it is not asked again while this server is in use.
	_, err = conn.Do(ctx, []string{"SUBSCRIBE", dataset.Channel(r.opts.Dataset)})
	for ; err == nil; _, err = conn.Replies.Skim() {
		r.follower.wanted.raise()
		time.AfterFunc(leastRest, r.follower.wanted.raise) // a Cluster's message can overtake replication
	}
}
