package fleet

import (
	"context"
	"errors"

	"shardload/internal/fault"
	"shardload/internal/resp"
)

// twemproxy words these two replies differently from Redis 6 and later.
const (
	noPasswordSet resp.Error = "ERR Client sent AUTH, but no password is set"
	proxyNoAuth   resp.Error = "NOAUTH Authentication required"
)

// Proxy reports whether addr is a twemproxy, which hangs up on INFO, CONFIG, WAIT and any other
// command that it does not know. Only a server in a shards file has to be asked, and only once.
func (f *Fleet) Proxy(ctx context.Context, addr string) (bool, error) {
	if known, ok := f.proxies.Load(addr); ok {
		return known.(bool), nil
	}
	if f.kind == Cluster || f.kind == Sentinel {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	_, proxy, err := f.askUnlessProxy(ctx, addr, []string{"HELLO", "2"})
	return proxy, err
}

// askUnlessProxy sends commands that twemproxy hangs up on. A bad network hangs up too, so a proxy
// must do it every time and also answer in twemproxy's own words.
func (f *Fleet) askUnlessProxy(ctx context.Context, addr string, commands ...[]string) (replies []resp.Reply, proxy bool, err error) {
	const tries = 3
	l := f.loginFor(addr)
	for range tries {
		if replies, err = f.ask(ctx, addr, l, commands...); !errors.Is(err, errHungUp) {
			break
		}
	}
	if errors.Is(err, errHungUp) && f.talksLikeTwemproxy(ctx, addr, l.tls) {
		if l.user != "" || l.db != 0 {
			return nil, false, fault.Usagef("%s is a twemproxy, which takes no user name or database number", addr)
		}
		proxy = true
		_, err = f.ask(ctx, addr, l, []string{"PING"})
	}
	if err != nil {
		return nil, false, err
	}
	f.proxies.Store(addr, proxy)
	return replies, proxy, nil
}

func (f *Fleet) talksLikeTwemproxy(ctx context.Context, addr string, secure bool) bool {
	conn, _, err := f.start(ctx, addr, login{tls: secure})
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	replies, err := conn.Do(ctx, []string{"PING"})
	if err != nil || replies[0].Err != "" {
		return err == nil && replies[0].Err == proxyNoAuth
	}
	// The server needs no password, so this is no failed login.
	replies, err = conn.Do(ctx, []string{"AUTH", "none"})
	return err == nil && replies[0].Err == noPasswordSet
}
