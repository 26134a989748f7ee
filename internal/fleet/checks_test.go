package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardload/internal/fault"
	"shardload/internal/redistest"
	"shardload/internal/resp"
)

// secret is the password of every test. No message may contain it.
const secret = "hunter2"

func open(t *testing.T, options Options) *Fleet {
	t.Helper()
	f, err := Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(t, f.Close()) })
	return f
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func dial(t *testing.T, f *Fleet, addr string) *resp.Conn {
	t.Helper()
	conn, err := f.Dial(t.Context(), addr)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// write sets the key "dialed" through Dial, and "home" through Home.
func write(t *testing.T, f *Fleet) {
	t.Helper()
	layout := f.Layout()
	replies, err := dial(t, f, layout.Shards[layout.Router.Shard([]byte("dialed"))].Master).Do(t.Context(), []string{"SET", "dialed", "1"})
	check(t, err)
	equal(t, replies[0], resp.Reply{Text: "OK"})
	check(t, f.Home().Set(t.Context(), "home", "1", 0).Err())
}

func checkPubSub(t *testing.T, f *Fleet) {
	t.Helper()
	subscription := f.Home().Subscribe(t.Context(), "news")
	defer func() { _ = subscription.Close() }()
	_, err := subscription.Receive(t.Context())
	check(t, err)
	check(t, f.Home().Publish(t.Context(), "news", "v2").Err())
	message, err := subscription.ReceiveMessage(t.Context())
	check(t, err)
	equal(t, message.Payload, "v2")
}

type severity int

const (
	passing severity = iota
	permanent
	usage
)

// wantError compares err with a message in which "..." stands for the server's own words.
func wantError(t *testing.T, err error, kind severity, message string) {
	t.Helper()
	start, end, cut := strings.Cut(message, "...")
	switch got := fmt.Sprint(err); {
	case got != message && (!cut || !strings.HasPrefix(got, start) || !strings.HasSuffix(got, end)):
		t.Errorf("\n got: %s\nwant: %s", got, message)
	case strings.Contains(got, secret):
		t.Errorf("the password is in: %s", got)
	case Permanent(err) != (kind != passing), (fault.Status(err) == fault.StatusUsage) != (kind == usage):
		t.Errorf("Permanent is %v and the status %d for: %s", Permanent(err), fault.Status(err), got)
	}
}

func wantOpenError(t *testing.T, options Options, kind severity, message string) {
	t.Helper()
	_, err := Open(t.Context(), options)
	wantError(t, err, kind, message)
}

func unusedAddr(t *testing.T) string { return fmt.Sprint("127.0.0.1:", redistest.FreePort(t)) }
