package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shardload/internal/dataset"
)

// ErrTooLarge is Run's error when the replies of one server exceed the batch's Limit.
var ErrTooLarge = errors.New("the replies are too large")

// A Batch is reads that go out in one round and are all answered from one version.
// Call Add, Run, Reply and Reset, over and over. It is not safe for concurrent use.
type Batch struct {
	// Limit, unless 0, is how many bytes of replies to take from one server before the last reply.
	Limit int

	relay   *Relay
	reads   []read
	version *dataset.Version // that ops are planned for
	ops     []op
	pending []int // the ops that have no reply
	missed  bool

	waiter  *waiter
	parts   []*part // the first used of them hold replies
	used    int
	ofShard []*part // in this round

	keys, plain, scratch []byte
}

// NewBatch gives an empty batch. It needs no closing.
func (r *Relay) NewBatch() *Batch { return &Batch{relay: r, waiter: newWaiter()} }

// Add appends a read: a command, in capitals, that takes one key and changes nothing.
// "MGET" stands for one element of an MGET. The bytes must stay as they are until Reset.
func (b *Batch) Add(name string, key []byte, args [][]byte) {
	r := extend(&b.reads)
	r.name, r.key, r.args = name, key, args
}

// extend adds an element for the caller to fill in, which is faster than appending a struct that was just built
// ("make bench ONLY=serve/mget-100").
func extend[T any](list *[]T) *T {
	var zero T
	*list = append(*list, zero)
	return &(*list)[len(*list)-1]
}

// Reset empties the batch, and lets go of the memory that a large one took.
func (b *Batch) Reset() {
	const keptReads = 4096
	size := cap(b.keys) + cap(b.plain)
	for _, p := range b.parts {
		size += cap(p.request) + cap(p.reply)
	}
	if size > keptBuffer || cap(b.reads) > keptReads {
		*b = Batch{Limit: b.Limit, relay: b.relay, waiter: b.waiter}
	}
	clear(b.reads)
	b.reads = b.reads[:0]
}

// Run gets a reply for every read. A read that no server could answer in time gets an error reply,
// and the others are unharmed. Run itself fails only with ErrTooLarge, ErrClosed or ctx's error.
func (b *Batch) Run(ctx context.Context) error {
	r := b.relay
	b.version = nil
	var giveUp time.Time
	for pause := time.Duration(0); ; {
		if err := r.ended(ctx); err != nil {
			return err
		}
		v := r.view.Load()
		if v.version != b.version {
			b.plan(v.version)
		}
		if err := b.exchange(ctx, v); err != nil {
			return err
		}
		var doubt error
		if len(b.pending) == 0 {
			if !b.missed {
				return nil
			}
			if doubt = r.confirm(ctx); r.Version() != b.version {
				continue
			}
			if doubt = cmp.Or(b.askedInVain(), doubt); doubt == nil {
				return nil
			}
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(r.opts.Timeout)
		}
		switch late := time.Now().After(giveUp); {
		case late && doubt != nil:
			b.failMisses(doubt)
			return r.ended(ctx)
		case late:
			b.pending = b.pending[:0] // each keeps its last error as its reply
			continue
		}
		if errors.Is(doubt, errLacks) {
			b.plan(b.version) // all is read again
		}
		r.retries.Add(uint64(len(b.pending)))
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		pause = min(2*pause+time.Millisecond, 2*leastRest)
	}
}

// askedInVain is an error if a server that answered has since been found to lack the version.
func (b *Batch) askedInVain() error {
	for _, p := range b.parts[:b.used] {
		if p.link.lacks.Load() {
			return fmt.Errorf("%s %w", p.link.addr, errLacks)
		}
	}
	return nil
}

func (r *Relay) ended(ctx context.Context) error {
	if r.life.Err() != nil {
		return ErrClosed
	}
	return ctx.Err()
}

func (b *Batch) failMisses(why error) {
	reply := errorReply(errors.New("cannot tell whether the key is missing: " + why.Error()))
	for i := range b.ops {
		if mayBeMiss(b.ops[i].reply) {
			b.ops[i].reply = reply
		}
	}
}

// exchange is one round: it sends the pending ops, and leaves pending those to try again.
func (b *Batch) exchange(ctx context.Context, v *view) error {
	first := b.used
	b.ofShard = slices.Grow(b.ofShard[:0], len(v.shards))[:len(v.shards)]
	clear(b.ofShard)
	b.pending = slices.DeleteFunc(b.pending, func(i int) bool { return b.place(v, i, first) })
	parts := b.parts[first:b.used]
	if len(parts) == 0 {
		return nil
	}
	b.waiter.parts.Store(int32(len(parts)))
	for _, p := range parts {
		p.endRun()
		p.link.submit(p, ctx.Done() == nil)
	}
	if ctx.Done() == nil {
		<-b.waiter.done
	} else {
		select {
		case <-b.waiter.done:
		case <-ctx.Done():
			b.parts, b.used, b.waiter = nil, 0, newWaiter() // the links still own the old ones
			return ctx.Err()
		}
	}
	for _, p := range parts {
		if p.overflow {
			return ErrTooLarge
		}
		b.collect(p)
	}
	return nil
}
