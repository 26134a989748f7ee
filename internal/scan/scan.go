// Package scan lists, counts and deletes the keys under a prefix, on all shards at once.
//
// Each is one pass, as SCAN gives it. Distinct, Count and Delete build on it, and start again when a
// failover, a reshard or a lost connection spoils a pass. None of them ends well unless one whole
// pass ran on servers that kept their roles and slots throughout.
package scan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/resp"
	"shardload/internal/route"
)

// ownPrefix starts the keys that shardload keeps for itself.
const ownPrefix = "shardload:"

// PageSize is how many keys one SCAN looks at. That takes a server about half a millisecond.
const PageSize = 1000

// Options say which keys to look for, and where.
type Options struct {
	// Prefix is literal text. Keys under "shardload:" are left out unless it starts with that.
	Prefix   string
	Type     string        // as TYPE names it; "" for any
	Replica  int           // 0 scans the masters, n each shard's nth replica, or its last if it has fewer
	Routed   bool          // a key on another shard than a shards file gives it is an error
	PageSize int           // 0 is PageSize
	RetryFor time.Duration // how long a fault may stop all progress; 0 allows one pass
	Memory   int           // for telling repeats, before spilling to disk; 0 is 128 MiB
	TempDir  string        // "" is the system's
}

// Page is some keys of one server. The visitor may change Keys, and must copy what it keeps.
type Page struct {
	Shard int // index in the layout of this pass
	Addr  string
	Keys  [][]byte // never empty
}

// Visitor takes pages: those of one shard one at a time, those of different shards concurrently.
type Visitor func(Page) error

// SkipShard, returned by a Visitor to Each, ends the scan of that page's shard. It is for sampling.
var SkipShard = errors.New("skip the rest of this shard") //nolint:staticcheck // named like fs.SkipDir

// Each makes one pass. A key that exists throughout is visited at least once, and may be repeated.
// It fails, possibly after the last page, if the servers changed so that keys could have been missed.
func Each(ctx context.Context, f *fleet.Fleet, opts Options, visit Visitor) error {
	layout, err := f.Refresh(ctx)
	if err != nil {
		return Transient(err)
	}
	var cursors []*cursor
	for i, shard := range layout.Shards {
		addr, err := Server(shard, opts.Replica)
		if err != nil {
			return err
		}
		cursors = append(cursors, &cursor{opts: opts, page: Page{Shard: i, Addr: addr}})
		if opts.Replica > 0 && f.Kind() == fleet.Cluster { // only a master knows that a slot is moving
			cursors = append(cursors, &cursor{onlyWatch: true, page: Page{Addr: shard.Master}})
		}
	}
	if opts.Routed && f.Kind() == fleet.Sharded {
		visit = checkRoutes(layout, visit)
	}
	defer func() {
		for _, c := range cursors {
			c.link.Close()
		}
	}()
	// All servers are seen before the first SCAN and after the last, since keys move between them.
	for _, step := range []func(context.Context, *cursor) error{
		func(ctx context.Context, c *cursor) error { return c.open(ctx, f) },
		func(ctx context.Context, c *cursor) error { return c.run(ctx, visit) },
		func(ctx context.Context, c *cursor) error { return c.checkUnchanged(ctx, f) },
	} {
		tasks, ctx := errgroup.WithContext(ctx)
		for _, c := range cursors {
			tasks.Go(func() error { return step(ctx, c) })
		}
		if err := tasks.Wait(); err != nil {
			return err
		}
	}
	return checkLayout(ctx, f, layout, cursors)
}

func checkRoutes(layout *fleet.Layout, visit Visitor) Visitor {
	return func(page Page) error {
		for _, key := range page.Keys {
			if route.CheckKey(layout.Router, key) != nil || layout.Router.Shard(key) != page.Shard {
				return fmt.Errorf("key %s is on shard %s, where no reader would look for it (check the scheme and the order of the shards)",
					fault.Quote(key), layout.Shards[page.Shard].Name)
			}
		}
		return visit(page)
	}
}

// Server is the address that Options.Replica picks in a shard.
func Server(shard fleet.Shard, replica int) (string, error) {
	switch {
	case replica == 0:
		return shard.Master, nil
	case len(shard.Replicas) == 0:
		return "", fmt.Errorf("%s has no replica to read", shard.Master)
	}
	return shard.Replicas[min(replica, len(shard.Replicas))-1], nil
}

// Pattern is the MATCH pattern for the keys that start with prefix.
func Pattern(prefix string) string {
	return strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`).Replace(prefix) + "*"
}

// cursor is the scan of one server.
type cursor struct {
	opts   Options
	link   *Link
	before standing
	page   Page
	text   []byte // of the page's keys

	onlyWatch bool // the server is checked for changes, and not scanned
}

func (c *cursor) open(ctx context.Context, f *fleet.Fleet) (err error) {
	addr := c.page.Addr
	if proxy, err := f.Proxy(ctx, addr); err != nil {
		return Transient(err)
	} else if proxy {
		return fault.Usagef("%s is a twemproxy, which cannot list keys (give the servers behind it in --shards)", addr)
	}
	if c.link, err = Dial(ctx, f, addr, c.opts.Replica > 0); err != nil {
		return err
	}
	c.before, err = c.link.standing(ctx, f, c.opts.Replica > 0)
	return err
}

func (c *cursor) run(ctx context.Context, visit Visitor) error {
	if c.onlyWatch {
		return nil
	}
	defer c.link.CloseWhen(ctx)()
	command := []string{"SCAN", "0", "MATCH", Pattern(c.opts.Prefix), "COUNT", strconv.Itoa(cmp.Or(c.opts.PageSize, PageSize))}
	if c.opts.Type != "" {
		command = append(command, "TYPE", c.opts.Type)
	}
	request := resp.AppendCommand(nil, command...)
	err := c.link.Send(request)
	for more, skip := true, false; more && err == nil; {
		if command[1], err = c.readCursor(); err != nil {
			break
		}
		// The cursor comes first in a reply, so the server can work on the next page from here on.
		if more = command[1] != "0" && !skip; more {
			request = resp.AppendCommand(request[:0], command...)
			err = c.link.Send(request)
		}
		if err = cmp.Or(err, c.readKeys()); err != nil || skip || len(c.page.Keys) == 0 {
			continue
		}
		if err := visit(c.page); errors.Is(err, SkipShard) {
			skip = true
		} else if err != nil {
			return err
		}
		c.link.Extend()
	}
	return c.link.Explain("SCAN", err)
}

func (c *cursor) readCursor() (string, error) {
	if _, err := c.link.Replies.Head('*'); err != nil {
		return "", err
	}
	next, err := c.link.Replies.AppendNext(c.text[:0])
	return string(next), err
}

func (c *cursor) readKeys() error {
	c.page.Keys, c.text = c.page.Keys[:0], c.text[:0]
	wantOwn := strings.HasPrefix(c.opts.Prefix, ownPrefix)
	n, err := c.link.Replies.Head('*')
	for ; n > 0 && err == nil; n-- {
		at := len(c.text)
		c.text, err = c.link.Replies.AppendNext(c.text)
		if key := c.text[at:len(c.text):len(c.text)]; wantOwn || !bytes.HasPrefix(key, []byte(ownPrefix)) {
			c.page.Keys = append(c.page.Keys, key)
		}
	}
	return err
}
