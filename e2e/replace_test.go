package e2e

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
)

// dayRows gives a hash for each key, whose fields all carry the day. Key 0 is large enough to be staged.
func dayRows(day int) string {
	var rows strings.Builder
	for key := range 300 {
		for field := range dayFields(key) {
			fmt.Fprintf(&rows, "k%d\td%d-%d\t%d\n", key, day, field, day)
		}
	}
	return rows.String()
}

func dayFields(key int) int { return []int{6000, 600, 20}[min(key, 2)] }

func TestCompatReadersNeverSeeAMissingPartialOrImmortalKey(t *testing.T) {
	for name, acl := range map[string]string{"all commands": "", "no RESTORE or EVAL": "-restore -@scripting"} {
		t.Run(name, func(t *testing.T) {
			server := redistest.Start(t, "user job on >secret ~* &* +@all "+acl)
			load := func(day int) {
				run(t, dayRows(day), "reducer", "--redis", "redis://job:secret@"+server.Addr, "--type", "hash", "--ttl", "1h").wantStatus(t, 0)
			}
			load(0)
			var done atomic.Bool
			var reading sync.WaitGroup
			daysSeen := map[string]bool{}
			reading.Go(func() {
				for i := 0; !done.Load() && !t.Failed(); i++ {
					key := []int{0, 1, 2 + i%298}[i%3]
					var fields *redis.StringSliceCmd
					var ttl *redis.DurationCmd
					_, err := server.Client.TxPipelined(t.Context(), func(p redis.Pipeliner) error {
						fields, ttl = p.HVals(t.Context(), fmt.Sprint("k", key)), p.TTL(t.Context(), fmt.Sprint("k", key))
						return nil
					})
					values := fields.Val()
					if err != nil || len(values) != dayFields(key) || ttl.Val() <= 0 || strings.Trim(strings.Join(values, ""), values[0]) != "" {
						t.Errorf("key %d has %d fields, TTL %v, or values of two days (%v)", key, len(values), ttl.Val(), err)
						return
					}
					daysSeen[values[0]] = true
				}
			})
			for day := 1; day < 8; day++ {
				load(day)
			}
			done.Store(true)
			if reading.Wait(); len(daysSeen) < 3 {
				t.Errorf("the reader saw only days %v", daysSeen)
			}
			if restored := strings.HasPrefix(server.Info("cmdstat_restore"), "calls=") && !strings.HasPrefix(server.Info("cmdstat_restore"), "calls=0"); restored != (acl == "") {
				t.Errorf("RESTORE: %s", server.Info("cmdstat_restore"))
			}
			if keys := server.Do("DBSIZE"); keys != int64(300) {
				t.Errorf("%d keys are left", keys)
			}
		})
	}
}

// The server's own count of what it freed in the background shows this without timing anything.
func TestCompatALargeOldValueIsFreedInTheBackground(t *testing.T) {
	server := redistest.Start(t, "lazyfree-lazy-server-del no")
	var large strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&large, "z\t%d\tm%d\n", i, i)
	}
	for i, rows := range []string{large.String(), large.String(), "z\t1\tonly\n"} {
		run(t, rows, "reducer", "--redis", server.Addr, "--type", "zset").wantStatus(t, 0)
		redistest.Eventually(t, func() error {
			if freed := server.Info("lazyfreed_objects"); freed != strconv.Itoa(i) {
				return fmt.Errorf("after load %d, %s values were freed in the background", i, freed)
			}
			return nil
		})
		if got := server.Do("ZCARD", "z"); got != int64(strings.Count(rows, "\n")) {
			t.Fatalf("load %d left %d members", i, got)
		}
	}
}

func TestAValueOf64MBLoads(t *testing.T) {
	t.Parallel()
	server, content := redistest.Start(t), strings.Repeat("0123456789abcdef", 4<<20)
	run(t, "s\t"+content, "reducer", "--redis", server.Addr).wantStatus(t, 0)
	run(t, "h\tf\t"+content, "loader", "load", "-", "--redis", server.Addr, "--type", "hash").wantStatus(t, 0)
	if server.Do("GET", "s") != content || server.Do("HGET", "h", "f") != content {
		t.Fatal("the value changed")
	}
}

type endlessLine struct{}

func (endlessLine) Read(p []byte) (int, error) { return copy(p, strings.Repeat("x", len(p))), nil }

func TestEndlessInputWithNoNewlineIsRefused(t *testing.T) {
	cmd := command("reducer", "--dry-run")
	cmd.Stdin = io.MultiReader(strings.NewReader("k\t"), endlessLine{})
	if r := start(t, cmd).wait().wantStatus(t, 3); !strings.Contains(r.stderr, "stdin:1") || !strings.Contains(r.stderr, "256 MiB") {
		t.Fatal(r.stderr)
	}
}

func TestStringsOnAClusterKeepTheLaterRow(t *testing.T) {
	cluster := redistest.StartCluster(t, 3, 0)
	var rows strings.Builder
	want := map[string]string{}
	for i := range 60_000 {
		// Few slots, so that their cells fill, and some values too long for a cell.
		key, content := fmt.Sprintf("{%d}%d", i%7, i*i%1009), strconv.Itoa(i)+strings.Repeat("x", i%997/990*3000)
		fmt.Fprintf(&rows, "%s\t%s\n", key, content)
		want[key] = content
	}
	run(t, rows.String(), "reducer", "--redis", cluster.Addr).wantStatus(t, 0)
	got := cluster.Snapshot()
	for key, content := range want {
		if got[key].String != content || len(got) != len(want) {
			t.Fatalf("key %s is %.20q, want %.20q; %d keys of %d", key, got[key].String, content, len(got), len(want))
		}
	}
	if cluster.Masters[0].Info("cmdstat_mset") == "" {
		t.Fatal("no MSET was sent")
	}
}
