package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"shardload/internal/redistest"
)

const claimsHash = "shardload:{claims}:1"

// startClaiming starts a reducer of sets, and waits until it has claimed all keys of rows but the last.
func startClaiming(t *testing.T, server *redistest.Server, keys int64, rows string, flags ...string) fedReducer {
	t.Helper()
	r := startFedReducer(t, nil, append(flags, "--redis", server.Addr, "--type", "set")...).feed(rows)
	awaitReply(t, server, keys, "HLEN", claimsHash) // the clock is one field
	return r
}

func reduceSets(t *testing.T, server *redistest.Server, rows string, flags ...string) result {
	t.Helper()
	return run(t, rows, "reducer", append(flags, "--redis", server.Addr, "--type", "set")...)
}

func wantClash(t *testing.T, r result, key string) {
	t.Helper()
	if r.wantStatus(t, 3); !strings.Contains(r.stderr, key+" has other rows in another reducer") || !strings.Contains(r.stderr, "partitioner") {
		t.Errorf("stderr: %s", r.stderr)
	}
}

func TestUnshuffledRowsFailAndSoDoesTheRetry(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	first := startClaiming(t, server, 3, "a\t1\nb\t1\nc\t1\n")
	wantClash(t, reduceSets(t, server, "b\t2\nd\t2\n"), `"b"`)
	first.end().wantStatus(t, 0)
	wantClash(t, reduceSets(t, server, "b\t2\nd\t2\n"), `"b"`)

	reduceSets(t, server, "b\t1\nb\t2\nd\t2\n").wantStatus(t, 0)
	if keys := server.Do("KEYS", "shardload*").([]any); len(keys) > 0 {
		t.Errorf("the mended job left %v", keys)
	}
}

func TestAFileThatWasSplitInsideAKeyFails(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	first := startClaiming(t, server, 2, "a\t1\nb\t1\n")
	reduceSets(t, server, "b\t2\nc\t2\n").wantStatus(t, 0)
	wantClash(t, first.end(), `"b"`)
}

func TestKeysDeepInALargeInputAreClaimed(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var rows [2]strings.Builder
	for i := range 20_000 {
		for side := range rows {
			if i < 10_000 || i == 19_999 {
				fmt.Fprintf(&rows[side], "own%d:%d\tx\n", side, i)
			} else {
				fmt.Fprintf(&rows[side], "both:%d\t%d\n", i, side)
			}
		}
	}
	first := startClaiming(t, server, 1, rows[0].String())
	second := startFedReducer(t, nil, "--redis", server.Addr, "--type", "set").feed(rows[1].String())
	if claims := server.Do("HLEN", claimsHash).(int64); claims > 2000 {
		t.Errorf("%d claims are no small sample", claims)
	}
	r := second.end()
	if other := first.end(); r.status == 0 {
		r = other
	}
	wantClash(t, r, `"`)
}

func TestClaimsSpareTwinsAndReruns(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rows, want := numberedSets(3)
	whole := strings.Join(rows, "")

	killed := startClaiming(t, server, 3, strings.ReplaceAll(whole, "\ta", "\twrong"))
	killed.signal(os.Kill)
	killed.wait()
	redistest.Eventually(t, func() error {
		if channels := server.Do("PUBSUB", "CHANNELS").([]any); len(channels) > 0 {
			return fmt.Errorf("the server still counts %v", channels)
		}
		return nil
	})
	reduceSets(t, server, whole).wantStatus(t, 0)
	wantSets(t, want, redistest.Snapshot(t, server))

	// One twin is cut off before the other gets there, and one has each key's rows in another order.
	slow := startClaiming(t, server, 1, rows[0])
	reduceSets(t, server, strings.Join(rows[:6], "")).wantStatus(t, 0)
	reduceSets(t, server, rows[1]+rows[0]+strings.Join(rows[2:], "")).wantStatus(t, 0)
	slow.feed(strings.Join(rows[1:], "")).end().wantStatus(t, 0)
	wantSets(t, want, redistest.Snapshot(t, server))
}

func TestNotifySaysThatClaimsWereNotAllowed(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "user job on >pw ~user:* &done +@all")
	done := server.Client.Subscribe(t.Context(), "done")
	defer done.Close()
	if _, err := done.Receive(t.Context()); err != nil {
		t.Fatal(err)
	}
	r := run(t, "user:1\ta\n", "reducer", "--redis", "redis://job:pw@"+server.Addr, "--type", "set", "--part", "0/2", "--notify", "done").wantStatus(t, 0)
	message, err := done.ReceiveMessage(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, receipt := range []string{r.stdout, message.Payload} {
		wantSaid(t, receipt, "(Pub/Sub or keys under shardload: are not allowed)")
	}
}
