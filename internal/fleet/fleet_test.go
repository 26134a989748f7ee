package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"shardload/internal/redistest"
)

func TestCompatStandalone(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	replica := master.StartReplica()
	f := open(t, Options{Redis: master.Addr + "," + master.Addr})
	equal(t, f.Kind(), Standalone)
	layout, err := f.Refresh(t.Context())
	check(t, err)
	equal(t, layout.Shards, []Shard{{Name: master.Addr, Master: master.Addr, Replicas: []string{replica.Addr}}})
	write(t, f)
	equal(t, master.Do("DBSIZE"), any(int64(2)))

	wantOpenError(t, Options{Redis: replica.Addr}, permanent, replica.Addr+" is a replica: give its master, "+master.Addr)
	replica.Do("ACL", "SETUSER", "default", "-info")
	wantOpenError(t, Options{Redis: replica.Addr}, permanent, replica.Addr+" is a replica: give its master")
	wantOpenError(t, Options{Redis: unusedAddr(t) + "," + master.Addr}, usage, "--redis lists several servers, but "+master.Addr+
		" is not part of a Cluster (to spread keys over separate servers, list them in a --shards file)")
}

func TestCompatLogin(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "requirepass "+secret, "user loader on >p@ss,/"+secret+" ~* +set +select", "user guest on nopass ~* +set +select")
	addr := server.Addr
	for db, options := range []Options{
		{Redis: "redis://:" + secret + "@" + addr},
		{Redis: addr + "/1", PasswordFile: writeFile(t, "\uFEFF"+secret+"\r\n")},
		{Redis: "redis://loader:p@ss%2C%2F" + secret + "@" + addr + "/2"},
		{Redis: "redis://loader@" + addr + "/3", PasswordFile: writeFile(t, "p@ss,/"+secret)},
		{Redis: "redis://guest@" + addr + "/4"},
	} {
		write(t, open(t, options))
		if got := server.Info(fmt.Sprint("db", db)); !strings.HasPrefix(got, "keys=2,") {
			t.Errorf("database %d has %q", db, got)
		}
	}
	wantOpenError(t, Options{Redis: addr}, permanent, addr+" needs a password, in the URL or in --password-file: NOAUTH Authentication required")
	wantOpenError(t, Options{Redis: "redis://:x" + secret + "@" + addr}, permanent, addr+" refused the password: WRONGPASS ...")
	wantOpenError(t, Options{Redis: "redis://loader:" + secret + "@" + addr}, permanent, addr+` refused the password of user "loader": WRONGPASS ...`)
	wantOpenError(t, Options{Redis: "redis://:" + secret + "@" + addr + "/99"}, usage,
		addr+" does not allow database 99: ERR DB index is out of range (on a Cluster, use database 0)")

	write(t, open(t, Options{Redis: "redis://:" + secret + "@" + redistest.Start(t).Addr}))
	addr = redistest.Start(t, `rename-command AUTH ""`).Addr
	wantOpenError(t, Options{Redis: "redis://:" + secret + "@" + addr}, permanent, addr+" refused the password: ERR unknown command ...")
}

func TestServersThatCannotServe(t *testing.T) {
	t.Parallel()
	addr := unusedAddr(t)
	wantOpenError(t, Options{Redis: addr}, passing, "cannot connect to "+addr+": connection refused")
	wantOpenError(t, Options{Redis: addr + "," + unusedAddr(t)}, passing, "none of 2 servers answered: cannot connect to ...: connection refused")

	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	addr = web.Listener.Addr().String()
	wantOpenError(t, Options{Redis: "redis://:" + secret + "@" + addr}, permanent,
		addr+` is not a Redis server: the answer is not the Redis protocol: "HTTP/1.1 400 Bad Request"`)

	crowded := redistest.Start(t, "maxclients 1")
	wantOpenError(t, Options{Redis: crowded.Addr}, passing, crowded.Addr+" refused the connection: ERR max number of clients reached")
}

func TestSilentServer(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Pause()
	wantOpenError(t, Options{Redis: server.Addr}, passing, server.Addr+" accepted the connection but did not answer in time")

	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(50*time.Millisecond, cancel).Stop()
	if _, err := Open(ctx, Options{Redis: server.Addr}); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}

func TestOpenConnectsOnceAndDialSendsNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	before := server.InfoNumber("total_connections_received")
	f := open(t, Options{Redis: server.Addr})
	proxy, err := f.Proxy(t.Context(), server.Addr)
	check(t, err)
	equal(t, proxy, false)
	equal(t, server.InfoNumber("total_connections_received")-before, 1)
	server.Pause()
	dial(t, f, server.Addr)
}

func TestOpenAsksEverythingBeforeTheFirstReply(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "requirepass "+secret, "slowlog-log-slower-than 0")
	link := redistest.NewLink(t, server.Addr)
	link.DropReplies(true)
	var opening sync.WaitGroup
	t.Cleanup(opening.Wait)
	opening.Go(func() { _, _ = Open(t.Context(), Options{Redis: "redis://:" + secret + "@" + link.Addr + "/1"}) })
	redistest.Eventually(t, func() error {
		if log := fmt.Sprint(server.Do("SLOWLOG", "GET", 128)); !strings.Contains(log, "CLUSTER SLOTS") {
			return fmt.Errorf("the server has seen only %s", log)
		}
		return nil
	})
}

func TestCloseResetsTheConnection(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = listener.Close() }()
	addr := listener.Addr().String()
	conn := dial(t, open(t, Options{ShardsFile: shardsFile(t, "crc32", addr)}), addr)
	peer, err := listener.Accept()
	check(t, err)
	defer func() { _ = peer.Close() }()
	check(t, conn.Close())
	if _, err := io.ReadAll(peer); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the other side read %v", err)
	}
}

func TestClientDoesNotResend(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	link := redistest.NewLink(t, server.Addr)
	client := open(t, Options{Redis: link.Addr}).Client(link.Addr)
	failed := make(chan error)
	go func() { failed <- client.BLPop(t.Context(), 30*time.Second, "empty").Err() }()
	redistest.Eventually(t, func() error {
		if server.Info("blocked_clients") != "1" {
			return errors.New("BLPOP has not arrived")
		}
		return nil
	})
	link.Reset()
	if err := <-failed; !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, io.EOF) {
		t.Errorf("got %v, not the reset", err)
	}
}

func TestOptionsThatMakeNoSense(t *testing.T) {
	t.Parallel()
	addr, empty := unusedAddr(t), writeFile(t, "\n")
	for message, options := range map[string]Options{
		"no target: give --redis HOST:PORT or --shards FILE":                           {},
		"--sentinel needs the sentinels' addresses in --redis":                         {Sentinel: "main"},
		"--shards names the servers by itself: leave out --redis and --sentinel":       {Redis: addr, ShardsFile: empty},
		"--password-file: cannot read the file: no such file or directory":             {Redis: addr, PasswordFile: secret},
		"--password-file: ... must hold the password on one line, and nothing else":    {Redis: addr, PasswordFile: empty},
		"--tls-ca: ... holds no PEM certificate":                                       {Redis: addr, TLS: TLSOptions{CA: empty}},
		"--tls-cert and --tls-key go together: give both":                              {Redis: addr, TLS: TLSOptions{Cert: empty}},
		"--tls-cert and --tls-key: tls: failed to find any PEM data in certificate...": {Redis: addr, TLS: TLSOptions{Cert: empty, Key: empty}},
	} {
		wantOpenError(t, options, usage, message)
	}
}
