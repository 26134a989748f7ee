package fleet

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"shardload/internal/route"
)

// silence stops go-redis from logging to stderr, which it can do only for the whole process.
var silence = sync.OnceFunc(logging.Disable)

// clientKey includes the login because a shards file may change it.
type clientKey struct {
	addr  string
	login login
}

// Client is a go-redis client for one server. It never sends a command twice. The fleet closes it.
func (f *Fleet) Client(addr string) *redis.Client {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := clientKey{addr, f.loginFor(addr)}
	if f.clients[key] == nil {
		f.clients[key] = f.newClient(addr)
	}
	return f.clients[key]
}

func (f *Fleet) newClient(addr string) *redis.Client {
	silence()
	l := f.loginFor(addr)
	return redis.NewClient(&redis.Options{
		Addr: addr, Username: l.user, Password: l.password, AuthEmptyPassword: l.user != "", DB: l.db,
		Dialer: f.dialForClient, DialerRetries: 1, MaxRetries: -1,
		DialTimeout: answerTimeout, ReadTimeout: answerTimeout, ContextTimeoutEnabled: true,
		Protocol: 2, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
}

func (f *Fleet) dialForClient(ctx context.Context, _, addr string) (net.Conn, error) {
	proxy, err := f.Proxy(ctx, addr)
	if err != nil {
		return nil, err
	}
	s, err := f.connect(ctx, addr, f.loginFor(addr).tls)
	if err != nil {
		return nil, err
	}
	if proxy {
		return &helloFilter{Conn: s.Conn}, nil
	}
	return s.Conn, nil // unwrapped, so that go-redis can tell when an idle connection has died
}

// helloFilter refuses the HELLO with which go-redis starts every connection, as an old server
// would, because twemproxy hangs up on it. go-redis then goes on with AUTH.
type helloFilter struct {
	net.Conn
	greeted bool
	reply   []byte
}

func (c *helloFilter) Write(request []byte) (int, error) {
	if c.greeted {
		return c.Conn.Write(request)
	}
	c.greeted, c.reply = true, []byte("-ERR unknown command 'hello'\r\n")
	return len(request), nil
}

func (c *helloFilter) Read(buffer []byte) (int, error) {
	if len(c.reply) == 0 {
		return c.Conn.Read(buffer)
	}
	n := copy(buffer, c.reply)
	c.reply = c.reply[n:]
	return n, nil
}

// Home is where shardload's own keys and channels live: the Cluster, the sentinels' present master,
// or the first shard of the latest Layout. On a Cluster a command may be sent again after a
// redirect or a lost connection. The fleet closes it.
func (f *Fleet) Home() redis.UniversalClient {
	if f.kind == Standalone || f.kind == Sharded {
		return f.Client(f.Layout().Shards[0].Master)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	silence()
	switch {
	case f.home != nil:
	case f.kind == Cluster:
		f.home = f.newClusterClient()
	default:
		f.home = redis.NewFailoverClient(&redis.FailoverOptions{
			MasterName: f.options.Sentinel, SentinelAddrs: slices.Concat(f.seeds, f.sentinels),
			SentinelUsername: f.sentinelLogin.user, SentinelPassword: f.sentinelLogin.password,
			Username: f.login.user, Password: f.login.password, AuthEmptyPassword: f.login.user != "", DB: f.login.db,
			Dialer: f.dialForClient, DialerRetries: 1, MaxRetries: -1,
			DialTimeout: answerTimeout, ReadTimeout: answerTimeout, ContextTimeoutEnabled: true,
			Protocol: 2, DisableIdentity: true,
		})
	}
	return f.home
}

// newClusterClient takes its slots from the fleet, so that it reads endpoints as the fleet does.
func (f *Fleet) newClusterClient() *redis.ClusterClient {
	var loaded atomic.Bool
	from := f.Layout().Shards[0].Master
	return redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{from},
		NewClient: func(options *redis.Options) *redis.Client {
			// go-redis blanks a loopback host in Addr, and passes a redirect's on as it came.
			addr := cmp.Or(options.NodeAddress, options.Addr)
			if host, port, err := net.SplitHostPort(addr); err == nil {
				addr = announced(from, host, port)
			}
			return f.newClient(addr)
		},
		ClusterSlots: func(ctx context.Context) ([]redis.ClusterSlot, error) {
			if loaded.Swap(true) {
				if _, err := f.Refresh(ctx); err != nil {
					return nil, err
				}
			}
			return slotsForClient(f.Layout()), nil
		},
		ReadTimeout: answerTimeout, ContextTimeoutEnabled: true, Protocol: 2, DisableRoutingPolicies: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
}

func slotsForClient(layout *Layout) (runs []redis.ClusterSlot) {
	for slot := range route.Slots {
		shard := layout.ShardOfSlot(slot)
		if slot == 0 || shard != layout.ShardOfSlot(slot-1) {
			runs = append(runs, redis.ClusterSlot{Start: slot, Nodes: []redis.ClusterNode{{Addr: layout.Shards[shard].Master}}})
		}
		runs[len(runs)-1].End = slot
	}
	return runs
}
