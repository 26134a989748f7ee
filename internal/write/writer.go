// Package write stores values on the masters of a fleet, and keeps each until it is confirmed.
//
//	Add ─► slot cells ─► open batch ─► lane: queue ─► encode ─► socket ─► replies ─► WAIT ─► released
//	       (Cluster      (one for      (one for each master: a sender and a receiver goroutine)
//	        strings)      each shard)
//
// Any trouble on a lane stops the world. The goroutine that calls Add lets the other lanes finish,
// gathers whatever is unconfirmed, learns the layout anew and sends that backlog again before it
// takes a new value. A key is therefore never on its way to two masters, and a retry never
// overtakes a later row.
//
// Call New, then Add for each value, then Flush, and always Close. Only Totals is safe for concurrent use.
package write

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"shardload/internal/encode"
	"shardload/internal/fleet"
	"shardload/internal/value"
)

// Options configures a Writer.
type Options struct {
	encode.Options
	Expiry value.Expiry

	// SlotOrder says that values come sorted by slot, so that they need no gathering.
	SlotOrder bool
	// RetryFor bounds how long a fault may keep the load from any progress.
	RetryFor time.Duration
	// MinReplicas is the fewest online replicas that a master must have.
	// If nil, a shard whose file entry lists replicas must have one at the start.
	MinReplicas *int
	// MaxRate caps the keys a second of all tasks together. 0 is no cap.
	MaxRate float64
	// Tasks is how many writers to reckon with where a server cannot count them.
	Tasks         int
	AllowEviction bool
	// OnUnchecked, if set, is told of each check that a server does not allow, maybe many times.
	// It must not call the Writer.
	OnUnchecked func(check string)
	// OnWaiting, if set, is told once of a fault that has lasted a while and is still being retried.
	OnWaiting func(cause error)
	// Permit, if set, is asked before each request. It may block, and its error ends the load.
	Permit func() error
}

// Totals counts what has been confirmed.
type Totals struct {
	Keys     int64
	Rows     int64
	Replicas int   // the fewest that confirmed a write
	Resent   int64 // values that were sent again
}

const batchBytes, mostBatchKeys = 64 << 10, 2048

// Writer writes one stream of values.
type Writer struct {
	opts  Options
	fleet *fleet.Fleet
	name  string // sets this writer's staging keys apart from all others

	// These belong to the goroutine that calls Add.
	ctx       context.Context
	cancel    context.CancelFunc
	layout    *fleet.Layout
	cells     *cells
	open      []*batch // by shard
	batchKeys int
	starting  bool // in Connect
	abandoned []stagedKey
	running   sync.WaitGroup

	mu       sync.Mutex // guards the rest, and all lanes and masters
	changed  sync.Cond  // wakes the goroutine that calls Add
	masters  map[string]*master
	lanes    map[string]*lane
	troubled bool // some lane is
	stagings int
	totals   Totals
	spare    []*batch
}

// New makes a Writer, which connects to each master when it first has something for it.
// When ctx ends, its methods return the cause.
func New(ctx context.Context, f *fleet.Fleet, opts Options) *Writer {
	w := &Writer{
		opts: opts, fleet: f, name: rand.Text()[:12],
		masters: map[string]*master{}, lanes: map[string]*lane{},
	}
	w.changed.L = &w.mu
	w.ctx, w.cancel = context.WithCancel(ctx)
	w.adopt(f.Layout())
	if opts.Type == value.String && f.Kind() == fleet.Cluster && !opts.SlotOrder {
		w.cells = newCells()
	}
	context.AfterFunc(w.ctx, w.halt)
	return w
}

func (w *Writer) adopt(layout *fleet.Layout) {
	w.layout, w.open = layout, make([]*batch, len(layout.Shards))
	w.batchKeys = mostBatchKeys
	if rate := w.opts.MaxRate / float64(len(layout.Shards)); rate > 0 {
		w.batchKeys = int(min(float64(w.batchKeys), 1+rate/50)) // no bursts
	}
}

// Connect reaches every master now, so that a fleet that cannot take the load is refused before the first write.
func (w *Writer) Connect() error {
	w.mu.Lock()
	for _, shard := range w.layout.Shards {
		w.master(shard.Master).awaited = true
	}
	w.mu.Unlock()
	w.starting = true
	defer func() { w.starting = false }()
	return w.settle(false)
}

// Add copies a whole value, so the caller may reuse its buffers. Of two values of one key the later
// wins. It blocks while a master has too much that is unconfirmed.
func (w *Writer) Add(v value.Value) error {
	v.TTL = w.opts.Expiry.Of(v)
	if w.cells != nil {
		return w.cells.add(v, w.route)
	}
	return w.route(v)
}

func (w *Writer) route(v value.Value) error {
	shard := w.layout.Router.Shard(v.Key)
	if w.open[shard] == nil {
		w.open[shard] = w.newBatch()
	}
	b := w.open[shard]
	if b.Append(v); !w.full(b) {
		return nil
	}
	w.open[shard] = nil
	w.mu.Lock()
	l := w.lane(w.layout.Shards[shard].Master)
	l.enqueue(b)
	for l.crowded() && !w.troubled {
		w.changed.Wait()
	}
	troubled := w.troubled
	w.mu.Unlock()
	if troubled {
		return w.settle(false)
	}
	return nil
}

// full lets a few large strings share an MSET, since each reply costs the server a system call.
func (w *Writer) full(b *batch) bool {
	return b.Size() >= batchBytes && (b.Len() >= 4 || b.Size() >= 5*batchBytes) || b.Len() >= w.batchKeys
}

// Flush returns once all values so far are confirmed, and every master that took any has shown
// that it still is the master and has evicted nothing.
func (w *Writer) Flush() error {
	if w.cells != nil {
		if err := w.cells.flush(w.route); err != nil {
			return err
		}
	}
	return w.settle(true)
}

// Close drops what has not been sent, gives what has a moment to be confirmed, and hangs up.
func (w *Writer) Close() {
	w.cancel()
	w.halt()
	w.running.Wait()
	w.mu.Lock()
	w.salvage()
	w.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), haltGrace)
	defer cancel()
	w.sweep(ctx)
}

// haltGrace is how long replies are awaited after a stop, so that the counts are true.
const haltGrace = time.Second

func (w *Writer) halt() {
	w.mu.Lock()
	defer w.mu.Unlock()
	cause := context.Cause(w.ctx)
	for _, l := range w.lanes {
		l.refuse(cause)
		time.AfterFunc(haltGrace, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			l.fail(cause)
		})
	}
	w.troubled = true
	w.changed.Broadcast()
}

// Totals counts what has been confirmed so far.
func (w *Writer) Totals() Totals {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.totals
}

// count notes confirmed values. The caller holds w.mu.
func (w *Writer) count(keys, rows, replicas int) {
	if w.totals.Keys == 0 || replicas < w.totals.Replicas {
		w.totals.Replicas = replicas
	}
	w.totals.Keys += int64(keys)
	w.totals.Rows += int64(rows)
}

// unchecked notes a check that a server does not allow. The caller holds w.mu.
func (w *Writer) unchecked(check string) {
	if w.opts.OnUnchecked != nil {
		w.opts.OnUnchecked(check)
	}
}
