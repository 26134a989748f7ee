package registry

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"shardload/internal/dataset"
	"shardload/internal/fleet"
)

const (
	lease    = 6 * time.Second // a hold lapses this long after it was last renewed
	renewal  = time.Second
	inFlight = 2 * time.Second // its owner stops this much earlier, for the writes that are on their way
	poll     = 50 * time.Millisecond
)

// purpose is what a hold is for.
type purpose string

const (
	toLoad    purpose = "load"    // needs the version to be loading, with no hold to publish it
	toPublish purpose = "publish" // needs it to be loading
	toChange  purpose = "change"  // needs it to be current
	toRetire  purpose = "retire"  // needs it to be retiring or retired
)

// holdField is a hold's name in the hash of holds. Those who publish one version share theirs.
func holdField(label string, why purpose) string {
	if why == toPublish {
		return label + " publish"
	}
	return label + " " + string(why) + " " + rand.Text()[:12]
}

// heldUntil gives the ends of the holds on v for these purposes, lapsed ones included.
func (s *Snapshot) heldUntil(v *dataset.Version, purposes ...purpose) (ends []int64) {
	for field, until := range s.holds {
		if words := strings.Fields(field); len(words) > 1 && words[0] == v.Label && slices.Contains(purposes, purpose(words[1])) {
			ends = append(ends, until)
		}
	}
	return ends
}

func (s *Snapshot) holders(v *dataset.Version, purposes ...purpose) int {
	return len(slices.DeleteFunc(s.heldUntil(v, purposes...), func(until int64) bool { return until <= s.Now }))
}

// Writers counts the processes that are writing to v.
func (s *Snapshot) Writers(v *dataset.Version) int { return s.holders(v, toLoad, toChange) }

// Hold keeps a version from being retired, and a load's keeps it from being published.
// A goroutine renews it until Release.
type Hold struct {
	registry *Registry
	version  *dataset.Version
	why      purpose
	field    string
	entered  int64 // the revision at which it was taken

	parent  context.Context
	ctx     context.Context
	cancel  context.CancelCauseFunc
	stopped chan struct{}
	epoch   time.Time
	safe    atomic.Int64 // until when its owner may write, in nanoseconds from epoch
}

var holdScript = script(`
local label, serial, why, field, lease = unpack(ARGV)
local record = cjson.decode(redis.call('HGET', registry, 'version:' .. label) or '{}')
local going = record.state == 'retiring' or record.state == 'retired'
local function live(field) return tonumber(redis.call('HGET', holds, field) or 0) > now end
if record.serial ~= tonumber(serial) or going ~= (why == 'retire') then return 'gone' end
if why == 'change' and redis.call('GET', pointer) ~= label then return 'replaced' end
if (why == 'load' or why == 'publish') and record.state ~= 'loading' then return 'published' end
if why == 'load' and live(label .. ' publish') then return 'sealed' end
evenIfFull()
local revision = 0
if not live(field) then
	revision = redis.call('HINCRBY', registry, 'revision', 1)
	if why == 'load' then redis.call('HSET', registry, 'entered:' .. label, revision) end
end
if why == 'load' then redis.call('HSET', registry, 'seen:' .. label, now) end
redis.call('HSET', holds, field, now + lease)
return revision`)

// refusals are the script's.
var refusals = map[string]error{
	"gone":      ErrRetired,
	"replaced":  errors.New("is no longer current (run the change again, on the version that now is)"),
	"published": errPublished,
	"sealed":    errors.New("is being published, and takes no more rows"),
}

// ErrRetired is wrapped by the error of a hold whose version has been retired.
var ErrRetired = errors.New("has been retired")

var errPublished = errors.New("is already published, and takes no more rows (begin a new version)")

// HoldToLoad admits a task to a version that is loading.
func (r *Registry) HoldToLoad(ctx context.Context, v *dataset.Version) (*Hold, error) {
	return r.hold(ctx, v, toLoad)
}

// HoldToChange admits a merge or a removal to the current version.
func (r *Registry) HoldToChange(ctx context.Context, v *dataset.Version) (*Hold, error) {
	return r.hold(ctx, v, toChange)
}

func (r *Registry) hold(ctx context.Context, v *dataset.Version, why purpose) (h *Hold, err error) {
	h = &Hold{registry: r, version: v, why: why, field: holdField(v.Label, why), stopped: make(chan struct{}), epoch: time.Now()}
	if h.entered, err = h.renew(ctx); err != nil {
		return nil, err
	}
	r.mine.Store(h.field, true)
	h.parent = ctx
	h.ctx, h.cancel = context.WithCancelCause(ctx)
	go func() {
		defer close(h.stopped)
		var err error
		for err == nil {
			if err = fleet.Sleep(h.ctx, renewal); err == nil {
				_, err = h.renew(h.ctx)
			}
		}
		h.cancel(err)
		h.safe.Store(0)
	}()
	return h, nil
}

// renew also takes a hold that has lapsed again, if the version still allows that.
func (h *Hold) renew(ctx context.Context) (revision int64, err error) {
	var reply any
	var asked time.Duration
	err = h.registry.retry(ctx, func() (err error) {
		asked = time.Since(h.epoch)
		reply, err = h.registry.once(ctx, holdScript, "", h.version.Label, h.version.Serial, string(h.why), h.field, lease.Milliseconds()).Result()
		return err
	})
	if err != nil {
		return 0, err
	}
	if refusal, ok := reply.(string); ok {
		return 0, fmt.Errorf("%v %w", h.version, refusals[refusal])
	}
	h.safe.Store(int64(asked + lease - inFlight))
	return reply.(int64), nil
}

// Context ends when the hold is lost, with the reason as its cause.
func (h *Hold) Context() context.Context { return h.ctx }

// Await returns nil if the owner may write now. While that is in doubt, it waits.
func (h *Hold) Await() error {
	for time.Since(h.epoch) >= time.Duration(h.safe.Load()) {
		if err := fleet.Sleep(h.ctx, poll); err != nil {
			return err
		}
	}
	return nil
}

// Confirm asks the server whether the hold still stands.
func (h *Hold) Confirm() error {
	_, err := h.renew(h.ctx)
	return err
}

// A hold that lapsed stays, as the sign that its owner may have written late.
var releaseScript = script(`
if tonumber(redis.call('HGET', holds, ARGV[1]) or 0) <= now then return 0 end
return redis.call('HDEL', holds, ARGV[1])`)

// Release ends the hold. Call it once the last write has been answered or abandoned.
// If the server cannot be told, the hold lapses.
func (h *Hold) Release() {
	h.cancel(nil)
	<-h.stopped
	ctx, cancel := context.WithTimeout(context.WithoutCancel(h.ctx), renewal)
	defer cancel()
	h.registry.once(ctx, releaseScript, "", h.field)
}

// settle reads until every hold that matters has been renewed, released or has lapsed,
// so that the holds of a process that was just killed do not count.
func (r *Registry) settle(ctx context.Context, matters func(s *Snapshot, label string) bool) (*Snapshot, error) {
	first, err := r.Read(ctx)
	for s := first; err == nil; s, err = r.Read(ctx) {
		doubt := false
		for field, until := range first.holds {
			label, _, _ := strings.Cut(field, " ")
			_, mine := r.mine.Load(field)
			doubt = doubt || !mine && s.holds[field] == until && until > s.Now && matters(s, label)
		}
		if !doubt {
			return s, nil
		}
		if err := fleet.Sleep(ctx, poll); err != nil {
			return nil, err
		}
	}
	return nil, err
}
