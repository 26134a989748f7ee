// Package registry begins, publishes, rolls back and retires the versions of a dataset.
//
//	Begin ─► loading ── Publish ─► published ◄─► current ── Retire ─► retiring ─► (retired) ─► gone
//	            └────────────────── abandoned ─────────────────────────┘
//
// Every change is one script in the dataset's slot. An operator's command reads a Snapshot, decides,
// and commits only if the registry's revision is still the one that it read. Whoever writes or
// removes a version's keys has a Hold on it meanwhile. No state needs a living process to end it,
// so a command that is killed can be run again.
package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"shardload/internal/dataset"
	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/scan"
)

// Options bound what a Registry asks of the servers.
type Options struct {
	RetryFor    time.Duration // how long a fault, or a replica that lags, may stop all progress
	MinReplicas *int
	MaxRate     float64 // keys a second to remove; 0 for no limit
	TempDir     string
	Notef       func(format string, args ...any) // hears what the user should know; not nil
	OnUnchecked func(check string)               // hears of a check that a server does not allow; not nil
}

// Registry is one dataset on one fleet.
type Registry struct {
	name  string
	fleet *fleet.Fleet
	opts  Options
	mine  sync.Map // the fields of the holds that were taken through it
}

// Open refuses a proxy, which can neither count keys nor announce a switch.
func Open(ctx context.Context, f *fleet.Fleet, name string, opts Options) (*Registry, error) {
	home := f.Layout().Shards[0].Master
	if proxy, _ := f.Proxy(ctx, home); proxy { // a server that is down gets its time later
		return nil, fault.Usagef("%s is a proxy, through which versions cannot be counted or retired (list its servers with --shards)", home)
	}
	return &Registry{name: name, fleet: f, opts: opts}, nil
}

func (r *Registry) receiptsKey(label string) string { return dataset.OwnKey(r.name, "receipts:"+label) }

// script gives body the dataset's keys and the server's time. A script that has written once may go
// on when memory is full, so one that must work then, to switch or to make room, calls evenIfFull.
func script(body string) *redis.Script {
	return redis.NewScript(`
local pointer, registry, holds, receipts = unpack(KEYS)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function evenIfFull() redis.call('HDEL', holds, '') end
` + body)
}

// once runs a script, whose receipts are those of label.
func (r *Registry) once(ctx context.Context, s *redis.Script, label string, args ...any) *redis.Cmd {
	keys := []string{dataset.PointerKey(r.name), dataset.RegistryKey(r.name), dataset.OwnKey(r.name, "holds"), r.receiptsKey(label)}
	return s.Eval(ctx, r.fleet.Home(), keys, args...)
}

// run is once, again after each passing fault. Every script is harmless to repeat.
func (r *Registry) run(ctx context.Context, s *redis.Script, label string, args ...any) (reply *redis.Cmd, err error) {
	err = r.retry(ctx, func() error {
		reply = r.once(ctx, s, label, args...)
		return reply.Err()
	})
	return reply, err
}

func (r *Registry) retry(ctx context.Context, try func() error) error {
	err := scan.Retry(ctx, r.opts.RetryFor, func() error {
		err := try()
		if err == nil || !mayPass(err) {
			return err
		}
		_, _ = r.fleet.Refresh(ctx) // the next try tells whether that helped
		return scan.Transient(err)
	})
	if err != nil {
		return fmt.Errorf("the registry of dataset %s: %w", r.name, err)
	}
	return nil
}

func mayPass(err error) bool {
	if _, refused := errors.AsType[redis.Error](err); !refused {
		return true
	}
	// Before Redis 7 a script's error has the code in its middle.
	return slices.ContainsFunc([]string{"LOADING", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK ", "BUSY ", "NOREPLICAS"},
		func(code string) bool { return strings.Contains(err.Error(), code) })
}

func (r *Registry) keysOf(v *dataset.Version) scan.Options {
	return scan.Options{Prefix: v.Space.KeyPrefix(), RetryFor: r.opts.RetryFor, TempDir: r.opts.TempDir}
}
