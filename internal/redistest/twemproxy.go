package redistest

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// A Backend is one server of a twemproxy pool.
type Backend struct {
	Name   string
	Addr   string
	Weight int // 1 if left out
}

// A Twemproxy is a running nutcracker.
type Twemproxy struct {
	Addr   string
	Client *redis.Client
}

// StartTwemproxy starts a pool that hashes with fnv1a_64. Settings are lines of
// its YAML, such as "distribution: modula" (ketama otherwise) or `hash_tag: "{}"`.
func StartTwemproxy(t T, backends []Backend, settings ...string) *Twemproxy {
	t.Helper()
	addr := loopback(FreePort(t))
	lines := append([]string{"pool:", "listen: " + addr, "redis: true", "hash: fnv1a_64"}, settings...)
	lines = append(lines, "servers:")
	for _, b := range backends {
		lines = append(lines, fmt.Sprintf("  - %s:%d %s", b.Addr, max(b.Weight, 1), b.Name))
	}
	dir := tempDir(t)
	file := filepath.Join(dir, "nutcracker.yml")
	must(t, os.WriteFile(file, []byte(strings.Join(lines, "\n  ")+"\n"), 0o600))
	p := spawn(t, dir, ToolPath(t, "nutcracker"), "--conf-file", file, "--output", filepath.Join(dir, "log"),
		"--stats-addr", "127.0.0.1", "--stats-port", strconv.Itoa(FreePort(t)))
	t.Cleanup(p.kill)
	p.awaitListening(t, addr)
	client := redis.NewClient(&redis.Options{Addr: addr, Dialer: dialWithoutHello, Protocol: 2, DisableIdentity: true, ReadTimeout: patience})
	t.Cleanup(func() { _ = client.Close() })
	return &Twemproxy{Addr: addr, Client: client}
}

// go-redis opens every connection with HELLO, and twemproxy hangs up on any
// command that it does not know. A helloRefuser answers in its place.
type helloRefuser struct {
	net.Conn
	greeted bool
	refusal *strings.Reader
}

func dialWithoutHello(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return &helloRefuser{Conn: conn, refusal: strings.NewReader("-ERR unknown command\r\n")}, nil
}

func (c *helloRefuser) Write(p []byte) (int, error) {
	if !c.greeted {
		c.greeted = true
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *helloRefuser) Read(p []byte) (int, error) {
	if c.refusal.Len() > 0 {
		return c.refusal.Read(p)
	}
	return c.Conn.Read(p)
}
