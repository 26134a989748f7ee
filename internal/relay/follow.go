package relay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"shardload/internal/dataset"
)

// The follower looks up the current version: at intervals, when a switch is announced, and for
// reads that missed. However many of those wait, one look-up is in flight.
type follower struct {
	wanted signal
	record string // of the view's version, as the registry holds it; it spares parsing that again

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
		r.checkStandIns()
		awaited.err = err
		close(awaited.done)
	}
}

// checkStandIns surveys now if a replica may have found a new master, which may lack the version.
func (r *Relay) checkStandIns() {
	for _, shard := range r.view.Load().shards {
		justLost := shard.master != nil && !shard.master.alive()
		if justLost || slices.ContainsFunc(shard.standing, func(was probe) bool { return was.link.probe().ReplID != was.ReplID }) {
			r.survey(nil)
			return
		}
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
	v := r.view.Load()
	l, problem := r.homeLink()
	if problem != nil {
		// A master that has lost the version is still the place where the next one is published.
		if l = v.shards[v.home].master; l == nil || !l.lacks.Load() {
			return problem
		}
	}
	version, err := r.askVersion(l, v.version)
	switch {
	case err != nil || version == v.version:
		return cmp.Or(problem, err)
	case v.version != nil && !v.isNew(version):
		// A rollback, unless the server itself has gone back in time.
		if problem == nil {
			r.survey(nil)
		}
		if !l.alive() || l.lacks.Load() {
			return cmp.Or(problem, fmt.Errorf("%s has gone back to %v", l.addr, version))
		}
	}
	r.follower.record = ""
	r.survey(version)
	r.opts.Notef("reading %v", version)
	return nil
}

// askVersion gives the version that is current on a server. That is old itself if nothing has changed.
func (r *Relay) askVersion(l *link, old *dataset.Version) (*dataset.Version, error) {
	name, label := r.opts.Dataset, ""
	if old != nil {
		label = old.Label
	}
	for {
		// The record is read each time, because a label can be retired and used again.
		current, record, err := l.current(name, label)
		switch {
		case err != nil:
			r.resurvey.raise()
			r.relayout.raise()
			return nil, fmt.Errorf("reading the current version of dataset %s: %w", name, err)
		case current == "":
			return nil, fmt.Errorf("dataset %s: %w: no version of it has been published here", name, dataset.ErrNotFound)
		case current != label:
			label = current
			continue
		case record == "":
			return nil, dataset.Missing(name, label)
		case record == r.follower.record && label == old.Label:
			return old, nil
		}
		version, err := dataset.Parse(name, label, record)
		if err == nil && old != nil && sameVersion(old, version) {
			r.follower.record, version = record, old
		}
		return version, err
	}
}

// current reads the pointer, and the record of the label that it is expected to hold.
func (l *link) current(name, expected string) (label, record string, err error) {
	texts, err := l.ask([]string{"HGET", dataset.RegistryKey(name), dataset.VersionField + expected}, []string{"GET", dataset.PointerKey(name)})
	if err != nil {
		return "", "", err
	}
	return texts[1], texts[0], nil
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
