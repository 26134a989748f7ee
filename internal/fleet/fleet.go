// Package fleet knows who the masters and replicas of a target are, how to connect to them, and
// what they are set to. Call Open, then anything from any goroutine, then Close.
// No error of this package contains a password.
package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"shardload/internal/fault"
	"shardload/internal/route"
)

// Kind is a fleet's topology.
type Kind int

// The topologies. A twemproxy counts as Standalone.
const (
	Standalone Kind = iota
	Cluster
	Sentinel
	Sharded
)

func (k Kind) String() string { return [...]string{"standalone", "cluster", "sentinel", "sharded"}[k] }

// Options name a target: Redis, Redis and Sentinel, or ShardsFile.
type Options struct {
	Redis        string // addresses or URLs, separated by commas
	Sentinel     string // the name by which the sentinels in Redis know the master
	ShardsFile   string
	PasswordFile string
	TLS          TLSOptions
	Overrides    Overrides
	RetryFor     time.Duration // how long Open waits out a fault that may pass
}

// Layout is who served which keys at one moment. It never changes.
type Layout struct {
	Shards []Shard // on a Cluster, the masters that own slots, in order of their first slot
	Router route.Router
}

// Shard is a master and its replicas, as addresses that Dial and Client take.
type Shard struct {
	Name     string // from the shards file or the sentinels, else the master's address
	Master   string
	Replicas []string
	Slots    int // how many it owns, on a Cluster
}

// ShardOfSlot is the index of the shard that owns slot. It is for a Cluster only.
func (l *Layout) ShardOfSlot(slot int) int { return int(l.Router.(*route.SlotTable)[slot]) }

func singleShard(shard Shard) *Layout { return &Layout{Shards: []Shard{shard}, Router: route.Single{}} }

// Fleet is an open target.
type Fleet struct {
	refreshed atomic.Bool

	options  Options
	kind     Kind
	tls      *tls.Config
	password string   // from the password file
	seeds    []string // the addresses in Options.Redis
	login    login    // for every server that is not in logins
	scheme   route.Scheme
	layout   atomic.Pointer[Layout]
	logins   sync.Map // address to login, from the shards file
	proxies  sync.Map // address to whether it is a twemproxy

	mu            sync.Mutex
	sentinels     []string // those that the seeds know of
	sentinelLogin login
	clients       map[clientKey]*redis.Client
	home          redis.UniversalClient
}

// Open discovers the target in one round trip. A shards file is only read: its servers are first
// contacted when they are needed, as is the master that sentinels name.
func Open(ctx context.Context, options Options) (*Fleet, error) {
	f := &Fleet{options: options, clients: map[clientKey]*redis.Client{}}
	err := f.configure()
	if err == nil {
		err = waitOut(ctx, options.RetryFor, f.open)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Fleet) open(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var layout *Layout
	switch {
	case f.options.ShardsFile != "":
		f.kind = Sharded
		layout, err = f.openShards()
	case f.options.Sentinel != "":
		f.kind = Sentinel
		layout, err = f.askSentinels(ctx)
	default:
		f.kind, layout, err = f.discover(ctx)
	}
	f.layout.Store(layout)
	return err
}

// configure checks the options and reads the files that they name.
func (f *Fleet) configure() (err error) {
	o := f.options
	switch {
	case o.ShardsFile != "" && (o.Redis != "" || o.Sentinel != ""):
		return fault.Usagef("--shards names the servers by itself: leave out --redis and --sentinel")
	case o.Sentinel != "" && o.Redis == "":
		return fault.Usagef("--sentinel needs the sentinels' addresses in --redis")
	case o.ShardsFile == "" && o.Redis == "":
		return fault.Usagef("no target: give --redis HOST:PORT or --shards FILE")
	}
	if f.tls, err = o.TLS.config(); err != nil {
		return err
	}
	if f.password, err = readPassword(o.PasswordFile); err != nil {
		return err
	}
	if o.Redis != "" {
		if f.seeds, f.login, err = parseSeeds(o.Redis); err != nil {
			return fault.Usagef("--redis: %w", err)
		}
	}
	if f.login = f.withFlags(f.login); o.Sentinel != "" {
		f.splitLogin()
	}
	return nil
}

// Kind is the fleet's topology.
func (f *Fleet) Kind() Kind { return f.kind }

// Layout is the latest layout that Open or Refresh found.
func (f *Fleet) Layout() *Layout { return f.layout.Load() }

// CheckKey refuses a key that belongs to no shard: under scheme mod, one that does not end in digits.
func (f *Fleet) CheckKey(key []byte) error { return route.CheckKey(f.Layout().Router, key) }

// Refresh tries once to learn the present layout. After an error Layout is as it was.
func (f *Fleet) Refresh(ctx context.Context) (layout *Layout, err error) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	switch f.kind {
	case Standalone:
		return f.Layout(), nil
	case Cluster:
		layout, err = f.refreshCluster(ctx)
	case Sentinel:
		layout, err = f.askSentinels(ctx)
	case Sharded:
		layout, err = f.refreshShards()
	}
	if err != nil {
		return nil, err
	}
	f.layout.Store(layout)
	return layout, nil
}

// Close closes the clients that Client and Home gave out. Connections from Dial are the caller's.
func (f *Fleet) Close() (err error) {
	f.mu.Lock()
	clients, home := f.clients, f.home
	f.clients, f.home = map[clientKey]*redis.Client{}, nil
	f.mu.Unlock()
	for _, client := range clients {
		err = errors.Join(err, client.Close())
	}
	if home != nil {
		err = errors.Join(err, home.Close())
	}
	return err
}
