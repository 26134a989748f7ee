package claim

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"shardload/internal/fleet"
	"shardload/internal/resp"
	"shardload/internal/route"
	"shardload/internal/scan"
	"shardload/internal/value"
	"shardload/internal/write"
)

const stagingTTL = 10 * time.Minute

// WriteLast replaces the key in which the input ended, unless this attempt proves to be cut off.
// The writer stores v under a staging name, and a guarded transaction renames that into place.
// ttl is the key's time to live in milliseconds, or 0.
func (a *Attempts) WriteLast(ctx context.Context, w *write.Writer, v value.Value, ttl int64) error {
	r := rename{Attempts: a, key: string(v.Key), staging: a.stagingName(v.Key), ttl: ttl, empty: v.Len == 0}
	if err := a.try(ctx, func() error { return r.rehearse(ctx) }); err != nil {
		return err
	}
	if a.unguarded {
		return w.Add(v)
	}
	v.Key, v.TTL = []byte(r.staging), stagingTTL.Milliseconds()
	if err := w.Add(v); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	r.replicas = w.Totals().Replicas
	err := a.try(ctx, func() error { return r.commit(ctx) })
	if err == nil && a.unguarded {
		err = errors.New("the server stopped allowing the commands that write the last key")
	}
	if err != nil {
		a.servers.Client(r.master()).Del(ctx, r.staging) // or else it expires
	}
	return err
}

// stagingName is a new name in the key's slot, or on its shard.
func (a *Attempts) stagingName(key []byte) string {
	stem := "shardload:last:1:" + rand.Text()[:12] + ":"
	if a.servers.Kind() == fleet.Cluster {
		return stem + "{" + route.Tag(route.Slot(key)) + "}"
	}
	// The number also stands in the middle, since FNV hardly spreads a change at the end.
	for router, n := a.servers.Layout().Router, 0; ; n++ {
		if name := fmt.Sprintf("%s%d:key:%[2]d", stem, n); router.Shard([]byte(name)) == router.Shard(key) {
			return name
		}
	}
}

// rename moves a staging key into place.
type rename struct {
	*Attempts
	key, staging string
	ttl          int64
	empty        bool // nothing was staged, and the key is to go
	replicas     int  // the fewest that must confirm
	free         string
}

func (r *rename) master() string {
	layout := r.servers.Layout()
	return layout.Shards[layout.Router.Shard([]byte(r.key))].Master
}

func (r *rename) dial(ctx context.Context) (*scan.Link, error) {
	if err := refuseProxy(ctx, r.servers, r.master()); err != nil {
		return nil, passing(err)
	}
	return scan.Dial(ctx, r.servers, r.master(), false)
}

// queue begins the transaction. The server checks each command as it queues it.
func (r *rename) queue() [][]string {
	commands := [][]string{{"MULTI"}, {r.free, r.key}}
	switch {
	case r.empty:
		return commands
	case r.ttl == 0:
		return append(commands, []string{"RENAME", r.staging, r.key}, []string{"PERSIST", r.key})
	}
	return append(commands, []string{"RENAME", r.staging, r.key}, []string{"PEXPIRE", r.key, strconv.FormatInt(r.ttl, 10)})
}

// rehearse finds out whether commit would be allowed, and changes nothing.
func (r *rename) rehearse(ctx context.Context) error {
	if err := r.look(ctx, []byte(r.key)); err != nil {
		return err
	}
	link, err := r.dial(ctx)
	if err != nil {
		return err
	}
	defer link.Close() // which discards the transaction
	replies, err := link.Ask(ctx, []string{"UNLINK", r.staging}, []string{"EXISTS", r.staging},
		[]string{"WATCH", r.key}, []string{"MULTI"}, []string{"EXEC"})
	if err != nil {
		return err
	}
	if r.free = "UNLINK"; replies[0].Err != "" {
		r.free = "DEL"
	}
	if err := firstError(replies[1:], nil); err != nil {
		return link.Explain("WATCH", err) // without MULTI, the commands below would run
	}
	return link.Explain("RENAME", firstError(link.Ask(ctx, r.queue()...)))
}

func (r *rename) commit(ctx context.Context) error {
	link, err := r.dial(ctx)
	if err != nil {
		return err
	}
	defer link.Close()
	for {
		replies, err := link.Ask(ctx, []string{"WATCH", r.key, r.staging}, []string{"EXISTS", r.staging})
		if err := firstError(replies, err); err != nil {
			return link.Explain("WATCH", err)
		}
		if replies[1].Int == 0 && !r.empty {
			return fmt.Errorf("%s cannot confirm that the last key was written: its staging key is gone", link.Addr)
		}
		if err := r.look(ctx, []byte(r.key)); err != nil {
			return err
		}
		replies, err = link.Ask(ctx, append(r.queue(), []string{"EXEC"})...)
		if err := firstError(replies, err); err != nil {
			return link.Explain("RENAME", err)
		}
		if results := replies[len(replies)-1].Array; len(results) > 0 {
			if err := firstError(results, nil); err != nil {
				return link.Explain("RENAME", err)
			}
			return r.confirm(ctx, link)
		}
	}
}

// confirm waits for the replicas. WAIT counts only on the connection that wrote, so no error here passes.
func (r *rename) confirm(ctx context.Context, link *scan.Link) error {
	for giveUp := time.Now().Add(r.opts.RetryFor); ; {
		link.Extend()
		replies, err := link.Do(ctx, []string{"INFO", "replication"})
		if err != nil {
			return fmt.Errorf("%s cannot confirm the last key: %w", link.Addr, err)
		}
		wanted := max(r.replicas, onlineReplicas(replies[0]))
		if wanted == 0 {
			return nil
		}
		replies, err = link.Do(ctx, []string{"WAIT", strconv.Itoa(wanted), "500"})
		switch {
		case err != nil:
			return fmt.Errorf("%s cannot confirm the last key: %w", link.Addr, err)
		case replies[0].Int >= int64(wanted), denied(replies[0].Err): // the writer has told of that
			return nil
		case time.Now().After(giveUp) || replies[0].Err != "":
			return fmt.Errorf("the replicas of %s have not confirmed the last key (--retry-for waits longer)", link.Addr)
		}
	}
}

func onlineReplicas(info resp.Reply) (online int) {
	for _, replica := range fleet.ParseInfo(info.Text).Replicas {
		if replica.Online {
			online++
		}
	}
	return online
}
