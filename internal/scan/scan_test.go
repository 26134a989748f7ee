package scan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"shardload/internal/fleet"
	"shardload/internal/redistest"
)

func open(t *testing.T, addr string) *fleet.Fleet {
	t.Helper()
	f, err := fleet.Open(t.Context(), fleet.Options{Redis: addr})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func fill(t *testing.T, f *fleet.Fleet, prefix string, n int) {
	t.Helper()
	pipe := f.Home().Pipeline()
	for i := range n {
		pipe.Set(t.Context(), fmt.Sprint(prefix, i), "v", 0)
	}
	if _, err := pipe.Exec(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func TestCompatPrefixIsTextAndOwnKeysAreSpared(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	f := open(t, server.Addr)
	for _, key := range []string{"s*1", "s?1", "s[a]1", `s\1`, "sa1", "s\xff1", "shardload:x"} {
		server.Do("SET", key, "v")
	}
	server.Do("SADD", "set", "m")
	for opts, want := range map[Options]int64{
		{Prefix: "s*"}: 1, {Prefix: "s?"}: 1, {Prefix: "s[a]"}: 1, {Prefix: `s\`}: 1, {Prefix: "s\xff"}: 1,
		{Prefix: "s"}: 7, {}: 7, {Prefix: "shardload:"}: 1, {Prefix: "s", Type: "set"}: 1, {Prefix: "none"}: 0,
	} {
		if got, err := Count(t.Context(), f, opts); got != want || err != nil {
			t.Errorf("Count(%+v) = %d, %v, want %d", opts, got, err, want)
		}
	}
	_, err := Delete(t.Context(), f, Options{}, Pace{})
	wantError(t, err, "empty prefix")
	if n, err := Delete(t.Context(), f, Options{Prefix: "s"}, Pace{}); n != 7 || err != nil {
		t.Fatalf("deleted %d: %v", n, err)
	}
	if diff := cmp.Diff([]string{"shardload:x"}, slices.Collect(maps.Keys(redistest.Snapshot(t, server)))); diff != "" {
		t.Error(diff)
	}
}

// A second pass repeats every key that the first one saw, in memory and on disk.
func TestDistinctVisitsOnceAcrossPasses(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	link := redistest.NewLink(t, server.Addr)
	server.Do("DEBUG", "POPULATE", 30000, "k")
	for _, memory := range []int{0, 256 << 10} {
		visits, pages := map[string]int{}, 0
		opts := Options{Prefix: "k:", Memory: memory, RetryFor: time.Minute, TempDir: t.TempDir()}
		err := Distinct(t.Context(), open(t, link.Addr), opts, func(page Page) error {
			if pages++; pages == 3 {
				link.Reset()
			}
			for _, key := range page.Keys {
				visits[string(key)]++
			}
			return nil
		})
		if err != nil || len(visits) != 30000 || slices.Max(slices.Collect(maps.Values(visits))) != 1 {
			t.Errorf("memory %d: %d keys, or one twice: %v", memory, len(visits), err)
		}
	}
}

func TestPassFailsWhenTheMasterIsDemoted(t *testing.T) {
	t.Parallel()
	server, other := redistest.Start(t), redistest.Start(t)
	server.Do("DEBUG", "POPULATE", 5000)
	var once sync.Once
	err := Each(t.Context(), open(t, server.Addr), Options{}, func(Page) error {
		once.Do(func() {
			server.Do("REPLICAOF", "127.0.0.1", other.Port)
			server.Do("REPLICAOF", "NO", "ONE")
		})
		return nil
	})
	wantError(t, err, "changed its role")
}

func TestCompatClusterReshard(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 2, 0)
	f := open(t, cluster.Addr)
	fill(t, f, "k:", 3000)
	fill(t, f, "k:{b}", 500)
	fill(t, f, "other:", 10)
	slot, opts := cluster.Slot("b"), Options{Prefix: "k:"}

	var once sync.Once
	err := Each(t.Context(), f, opts, func(Page) error {
		once.Do(func() { cluster.MoveSlot(slot, cluster.Masters[1]) })
		return nil
	})
	wantError(t, err, "may have missed keys")

	move := cluster.BeginMove(slot, cluster.Masters[0])
	move.MoveKeys(100)
	_, err = Count(t.Context(), f, opts)
	wantError(t, err, fmt.Sprintf("slot %d is moving", slot))
	move.Finish()

	opts.RetryFor = time.Minute
	if n, err := Count(t.Context(), f, opts); n != 3500 || err != nil {
		t.Fatalf("counted %d: %v", n, err)
	}
	if n, err := Delete(t.Context(), f, opts, Pace{}); n != 3500 || err != nil || len(cluster.Snapshot()) != 10 {
		t.Fatalf("deleted %d: %v", n, err)
	}
}

func TestCompatDeleteWaitsForReplicas(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	replica := server.StartReplica()
	f := open(t, server.Addr)
	fill(t, f, "k:", 2000)
	server.AwaitReplica(replica)

	replica.Pause()
	for range 2 { // the second run finds nothing to delete, and still must not claim success
		_, err := Delete(t.Context(), f, Options{Prefix: "k:"}, Pace{})
		wantError(t, err, "have not confirmed")
	}
	replica.Resume()
	if _, err := Delete(t.Context(), f, Options{Prefix: "k:", RetryFor: time.Minute}, Pace{}); err != nil {
		t.Fatal(err)
	}
	if left := replica.Do("DBSIZE"); left != int64(0) {
		t.Errorf("the replica has %v keys", left)
	}
}

func TestSkipShardEndsEarly(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Do("DEBUG", "POPULATE", 5000)
	pages := 0
	err := Each(t.Context(), open(t, server.Addr), Options{PageSize: 10}, func(Page) error {
		pages++
		return SkipShard
	})
	if err != nil || pages != 1 {
		t.Errorf("%d pages: %v", pages, err)
	}
}
