package claim

import (
	"context"
	"crypto/rand"
	"math/bits"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/value"
)

const (
	// A reducer claims its first keys, and then half as many each time that their number doubles.
	// The key's hash decides, so that all reducers pick the same ones.
	firstClaims = 128

	patience = 5 * time.Second // for one round; the load does not wait for more
	keyCheck = "that no other reducer has rows of the same keys"
)

// KeyOptions configure Keys.
type KeyOptions struct {
	Type        value.Type // whose entries the values have
	Part, Parts int        // the reducer's --part, if it has one
	// OnUnchecked is told at most once, from Last, that the check could not be made.
	OnUnchecked func(check string)
}

// Keys claims a sample of one reducer's keys while it runs, on a goroutine of its own.
// Call Add for each whole value but the last, Last for that, and always Close.
type Keys struct {
	opts  KeyOptions
	board *board
	added uint
	wake  chan struct{}
	stop  func() // ends the goroutine and waits for it

	mu      sync.Mutex
	pending []*claim
	clash   atomic.Pointer[error]
}

// NewKeys begins to make itself known to the other reducers.
func NewKeys(ctx context.Context, servers *fleet.Fleet, opts KeyOptions) *Keys {
	k := &Keys{opts: opts, board: &board{servers: servers, owner: rand.Text()[:10]}, wake: make(chan struct{}, 1)}
	recalling, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = k.board.recall(recalling) // Add needs it at once. If it fails, each round tries again.
	k.wake <- struct{}{}
	var running sync.WaitGroup
	done := make(chan struct{})
	k.stop = sync.OnceFunc(func() {
		close(done)
		running.Wait()
	})
	running.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-k.wake:
			case <-time.After(claimsTTL / 4):
			}
			_ = k.send(ctx)
		}
	})
	return k
}

// Add claims v's key if that is in the sample. It fails once any claim has clashed.
func (k *Keys) Add(v value.Value) error {
	hash := xxhash.Sum64(v.Key)
	if bits.TrailingZeros64(hash) >= bits.Len(k.added/firstClaims) || k.board.clashedBefore(hash) {
		k.queue(v, hash, false)
		select {
		case k.wake <- struct{}{}:
		default:
		}
	}
	k.added++
	return k.err()
}

// Last claims the key in which the input ended, where a file may have been split, and waits for all claims.
func (k *Keys) Last(ctx context.Context, v value.Value) error {
	k.stop()
	k.queue(v, xxhash.Sum64(v.Key), true)
	if err := k.send(ctx); denied(err) {
		k.opts.OnUnchecked(keyCheck + " (Pub/Sub or keys under shardload: are not allowed)")
	} else if err != nil && ctx.Err() == nil {
		k.opts.OnUnchecked(keyCheck + " (the server that holds the claims did not take them)")
	}
	return k.err()
}

// Close withdraws. The claims of a complete load hold for the reducers that are still running.
func (k *Keys) Close(ctx context.Context, complete bool) {
	k.stop()
	wait := patience
	if !complete {
		wait = time.Second
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wait)
	defer cancel()
	k.board.leave(ctx, complete)
}

func (k *Keys) queue(v value.Value, hash uint64, last bool) {
	c := &claim{
		owner: k.board.owner, part: k.opts.Part, parts: k.opts.Parts, entries: v.Len, last: last,
		key: fault.Quote(v.Key), field: keyField(hash),
	}
	c.digestEntries(k.opts.Type, v.Body)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pending = append(k.pending, c)
}

func keyField(hash uint64) string { return "#" + strconv.FormatUint(hash, 36) }

// send is one round. After an error the claims stay pending.
func (k *Keys) send(ctx context.Context) error {
	k.mu.Lock()
	claims := k.pending
	k.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	clashed, err := k.board.post(ctx, claims)
	if clashed != nil {
		clash := fault.Inputf("key %s has other rows in another reducer, so each would replace the other's part: "+
			"all rows of a key must go to one reducer (shuffle them by key with the partitioner, "+
			"or give all the files to one \"loader load\")", clashed.key)
		k.clash.CompareAndSwap(nil, &clash)
	}
	if err == nil || denied(err) {
		k.mu.Lock()
		k.pending = k.pending[len(claims):]
		k.mu.Unlock()
	}
	return err
}

func (k *Keys) err() error {
	if clash := k.clash.Load(); clash != nil {
		return *clash
	}
	return nil
}
