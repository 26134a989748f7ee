package redistest

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func linkedClient(t *testing.T, timeout time.Duration) (*Server, *Link, *redis.Client) {
	t.Parallel()
	s := Start(t)
	link := NewLink(t, s.Addr)
	client := redis.NewClient(&redis.Options{Addr: link.Addr, MaxRetries: -1, ReadTimeout: timeout})
	t.Cleanup(func() { client.Close() })
	Eventually(t, func() error { return client.Ping(ctx).Err() })
	return s, link, client
}

func TestLinkSlowsButKeepsBytes(t *testing.T) {
	_, link, client := linkedClient(t, patience)
	link.Throttle(4 << 20)
	link.Delay(100 * time.Millisecond)
	text := strings.Repeat("0123456789", 100_000)
	start := time.Now()
	if got := client.Echo(ctx, text).Val(); got != text {
		t.Errorf("%d bytes came back, and not those sent", len(got))
	}
	if took := time.Since(start); took < 450*time.Millisecond { // a busy machine only adds to it
		t.Errorf("took only %v", took)
	}
}

func TestLinkDropsRepliesToAppliedCommands(t *testing.T) {
	s, link, client := linkedClient(t, time.Second)
	link.DropReplies(true)
	if client.Set(ctx, "k", "applied", 0).Err() == nil {
		t.Error("a reply came through")
	}
	s.await("applied", "GET", "k")

	link.DropReplies(false)
	Eventually(t, func() error { return client.Ping(ctx).Err() })
	link.BlackHole(true)
	if client.Del(ctx, "k").Err() == nil || s.Do("GET", "k") != "applied" {
		t.Error("a command came through the black hole")
	}
}

func TestLinkResets(t *testing.T) {
	s, link, client := linkedClient(t, patience)
	link.Reset()
	s.await("connected_clients:1\r", "INFO", "clients")
	link.ResetRandomly(1, 1000)
	if client.Echo(ctx, strings.Repeat("x", 2000)).Err() == nil || link.Resets() != 2 {
		t.Errorf("%d resets, want 2 and a failed command", link.Resets())
	}
	link.ResetRandomly(0, 0)
	must(t, client.Ping(ctx).Err())
}
