// Package relay reads the current version of a dataset from a fleet. It is the core of package
// reader and of "loader serve". Call Open, run Batches from any number of goroutines, then Close.
//
//	Batch ─┐ a part for each shard   ┌─ link ─► replica      survey: which links may be used
//	Batch ─┼────────────────────────►┼─ link ─► replica      follow: which version is current
//	Batch ─┘                         └─ link ─► master
//
// All batches share one pipelined connection to each server, and replies stay the bytes that the
// server sent. A batch takes no lock to choose: it works from a view, which is replaced whole.
package relay

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"shardload/internal/dataset"
	"shardload/internal/fleet"
)

const (
	// DefaultTimeout outlasts the notice of a frozen server, and the election of a Cluster's new master.
	DefaultTimeout = 5 * time.Second

	pollEvery   = 250 * time.Millisecond // the version, and the servers' health
	layoutEvery = time.Second
	leastRest   = 20 * time.Millisecond // between two looks that faults ask for
)

// ErrClosed is what a read gets after Close.
var ErrClosed = errors.New("the reader is closed")

// Options say what to read.
type Options struct {
	Dataset string
	Timeout time.Duration                    // how long a read looks for a server that can answer
	Notef   func(format string, args ...any) // hears of switches and of changes in health; may be nil
}

// Relay is an open dataset.
type Relay struct {
	fleet *fleet.Fleet
	opts  Options
	life  context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	view     atomic.Pointer[view]
	servers  servers
	surveyor surveyor
	follower follower

	resurvey, relayout signal

	replicaReads, masterReads, retries atomic.Uint64
}

// A signal asks a goroutine to do its work now. Requests that pile up count as one.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Open finds the current version. Only the shard that names it must be up. Close the fleet after the Relay.
func Open(ctx context.Context, f *fleet.Fleet, opts Options) (*Relay, error) {
	opts.Timeout = cmp.Or(opts.Timeout, DefaultTimeout)
	if opts.Notef == nil {
		opts.Notef = func(string, ...any) {}
	}
	r := &Relay{fleet: f, opts: opts, resurvey: make(signal, 1), relayout: make(signal, 1)}
	r.life, r.stop = context.WithCancel(context.Background())
	r.servers.known, r.follower.wanted = map[string]*server{}, make(signal, 1)
	defer context.AfterFunc(ctx, r.stop)()

	r.connectAll()
	r.survey(nil)
	if err := cmp.Or(r.lookUpVersion(), ctx.Err()); err != nil {
		r.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	r.tasks.Go(func() { r.repeat(pollEvery, leastRest, r.resurvey, func() { r.survey(nil) }) })
	r.tasks.Go(func() { r.repeat(pollEvery, 0, r.follower.wanted, r.follow) })
	r.tasks.Go(func() { r.repeat(pollEvery, 0, nil, r.listen) })
	r.tasks.Go(r.followLayout)
	return r, nil
}

// repeat works at intervals, and sooner when asked to, until Close.
func (r *Relay) repeat(every, rest time.Duration, sooner signal, work func()) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for r.life.Err() == nil {
		select {
		case <-r.life.Done():
			return
		case <-ticker.C:
		case <-sooner:
		}
		work()
		time.Sleep(rest)
	}
}

func (r *Relay) followLayout() {
	var told string
	r.repeat(layoutEvery, 5*leastRest, r.relayout, func() {
		_, err := r.fleet.Refresh(r.life)
		if err == nil {
			told = ""
			r.resurvey.raise()
		} else if err.Error() != told && r.life.Err() == nil {
			told = err.Error()
			r.opts.Notef("keeping the servers that are known: %v", err)
		}
	})
}

// Close fails the reads in flight, and returns once all connections are closed.
func (r *Relay) Close() {
	r.servers.mu.Lock() // no dial starts after this
	r.stop()
	r.servers.mu.Unlock()
	r.tasks.Wait()
}

// Version is the one that reads go to now.
func (r *Relay) Version() *dataset.Version { return r.view.Load().version }

// Status is a Relay at one moment.
type Status struct {
	Shards                             []ShardStatus
	ReplicaReads, MasterReads, Retries uint64 // in keys
}

// ShardStatus says where a shard's reads go.
type ShardStatus struct {
	Name            string
	HealthyReplicas int
	Problem         error // why it cannot be read at all, or nil
}

// Status may be called from any goroutine.
func (r *Relay) Status() Status {
	status := Status{ReplicaReads: r.replicaReads.Load(), MasterReads: r.masterReads.Load(), Retries: r.retries.Load()}
	for _, s := range r.view.Load().shards {
		shard := ShardStatus{Name: s.name, HealthyReplicas: len(s.tiers[healthyReplicas])}
		if l, _ := s.pick(0); l == nil {
			shard.Problem = s.problem
		}
		status.Shards = append(status.Shards, shard)
	}
	return status
}
