package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
	"shardload/reader"
)

const steadyKeys = 60

// steadyReads gets all keys over and over, through an endpoint and through a Reader. Every key of a
// version has the version's label as its value. Any error, miss or mixture fails the test.
type steadyReads struct {
	endpoint
	t     *testing.T
	sides [2]struct {
		rounds atomic.Int64
		label  atomic.Value
	}
}

func (d onDataset) publishSteady(label string, flags ...string) {
	d.t.Helper()
	d.loader(0, append([]string{"load", "--dataset-version", label, d.file(datasetRows(steadyKeys, label))}, flags...)...)
}

func (d onDataset) readSteadily(options reader.Options) *steadyReads {
	t := d.t
	s := &steadyReads{endpoint: d.serve("--read-timeout", "1m"), t: t}
	options.Dataset, options.Timeout = "d", time.Minute
	direct, err := reader.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	client := clientOf(t, redis.Options{Addr: s.addr, MaxRetries: -1, ReadTimeout: -1})
	var keys []string
	for i := range steadyKeys {
		keys = append(keys, fmt.Sprint("u", i))
	}
	var readers sync.WaitGroup
	t.Cleanup(func() { readers.Wait(); direct.Close() })
	for i, mget := range []func() (string, error){
		func() (string, error) {
			values, err := client.MGet(context.Background(), keys...).Result()
			return fmt.Sprintf("%s", values), err
		},
		func() (string, error) {
			values, err := direct.MGet(context.Background(), keys...)
			return fmt.Sprintf("%s", values), err
		},
	} {
		readers.Go(func() {
			for t.Context().Err() == nil {
				text, err := mget()
				values := strings.Fields(strings.Trim(text, "[]"))
				if err != nil || len(values) != steadyKeys || len(slices.Compact(values)) != 1 {
					t.Errorf("reader %d got %s, %v", i, text, err)
					return
				}
				s.sides[i].label.Store(values[0])
				s.sides[i].rounds.Add(1)
				time.Sleep(2 * time.Millisecond)
			}
		})
	}
	return s
}

// await waits until both sides have made some more reads, and see this version.
func (s *steadyReads) await(label string) {
	s.t.Helper()
	for i := range s.sides {
		side := &s.sides[i]
		goal := side.rounds.Load() + 20
		redistest.Eventually(s.t, func() error {
			if s.t.Failed() {
				s.t.FailNow()
			}
			if side.rounds.Load() < goal || side.label.Load() != label {
				return fmt.Errorf("reader %d sees %v, want %s", i, side.label.Load(), label)
			}
			return nil
		})
	}
}

func replicatedShard(master *redistest.Server, replicas ...*redistest.Server) string {
	return fmt.Sprintf("%s\nreplicas = [\"%s\"]", master.Addr, strings.Join(redistest.Addrs(replicas), `", "`))
}

func mgetsOn(s *redistest.Server) int { return commandStat(s, "mget", "calls") }

func TestServeSteadyReadsAcrossSwitchesAndDeaths(t *testing.T) {
	t.Parallel()
	masters := startSeveral(t, 2)
	replicas := []*redistest.Server{masters[0].StartReplica(), masters[0].StartReplica(), masters[1].StartReplica()}
	file := shardsFileOf(t, `scheme = "mod"`, replicatedShard(masters[0], replicas[:2]...), replicatedShard(masters[1], replicas[2]))
	d := datasetOn(t, "--shards", file)
	d.publishSteady("a")
	before := mgetsOn(masters[0]) + mgetsOn(masters[1])
	reads := d.readSteadily(reader.Options{ShardsFile: file})
	reads.await("a")
	d.publishSteady("b")
	reads.await("b")
	d.loader(0, "rollback")
	reads.await("a")
	if got := mgetsOn(masters[0]) + mgetsOn(masters[1]) - before; got != 0 || slices.ContainsFunc(replicas, func(s *redistest.Server) bool { return mgetsOn(s) == 0 }) {
		t.Errorf("the masters served %d reads, and the replicas %d, %d and %d", got, mgetsOn(replicas[0]), mgetsOn(replicas[1]), mgetsOn(replicas[2]))
	}
	reads.awaitMetric(t, `key_reads_total{role="master"} 0`)

	d.publishSteady("c", "--layout", "packed", "--keep", "0") // retires the version in use, with no grace
	reads.await("c")
	moved := redistest.Start(t)
	run(t, "", "loader", "move", "--shards", file, "--shard", "s1", "--to", moved.Addr).wantStatus(t, 0)
	d.publishSteady("d") // on the new master, which only the rewritten file names
	reads.await("d")
	redistest.Eventually(t, func() error {
		if clients := moved.Do("CLIENT", "LIST").(string); strings.Count(clients, "cmd=info") < 2 {
			return fmt.Errorf("the readers do not watch the new master:\n%s", clients)
		}
		return nil
	})
	masters[1].Kill()
	replicas[0].Pause()
	reads.awaitMetric(t, `healthy_replicas{shard="s0"} 1`)
	reads.await("d")
	replicas[2].Kill()
	reads.await("d")
	masters[0].Kill()
	reads.awaitMetric(t, `healthy_replicas{shard="s0"} 0`)
	reads.await("d")
	if got := clientOf(t, redis.Options{Addr: d.serve().addr}).MGet(t.Context(), "u0", "u1", "u100").String(); !strings.HasSuffix(got, "[d d <nil>]") {
		t.Errorf("an endpoint that started without the master gives %s", got)
	}
}

func TestServeSteadyReadsOnACluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 1)
	d := datasetOn(t, "--redis", cluster.Addr)
	d.publishSteady("a")
	reads := d.readSteadily(reader.Options{Redis: cluster.Addr})
	reads.await("a")
	d.publishSteady("b", "--keep", "0")
	reads.await("b")

	slot := cluster.Slot("d@b:u1")
	from := slices.Index(cluster.Masters, cluster.Owner(slot))
	migration := cluster.BeginMove(slot, cluster.Masters[(from+1)%3])
	reads.awaitMetric(t, `healthy_replicas{shard="`+cluster.Masters[from].Addr+`"} 0`)
	redistest.Eventually(t, func() error { // until the Reader has noticed too
		before := mgetsOn(cluster.Replicas[from][0])
		if reads.await("b"); mgetsOn(cluster.Replicas[from][0]) != before {
			return fmt.Errorf("the replica of a migrating master is still read")
		}
		return nil
	})
	migration.MoveKeys(100)
	reads.await("b")
	migration.Finish()
	reads.await("b")

	cluster.Masters[(from+2)%3].Kill()
	redistest.Eventually(t, func() error {
		if reads.await("b"); cluster.Replicas[(from+2)%3][0].Info("role") != "master" {
			return fmt.Errorf("no failover yet")
		}
		return nil
	})
	reads.await("b")
}

func TestServeSteadyReadsAcrossASentinelFailover(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	replica := master.StartReplica()
	sentinel := redistest.StartSentinel(t, master)
	d := datasetOn(t, "--redis", sentinel.Addr, "--sentinel", redistest.SentinelName)
	d.publishSteady("a")
	reads := d.readSteadily(reader.Options{Redis: sentinel.Addr, Sentinel: redistest.SentinelName})
	reads.await("a")
	master.Kill()
	redistest.Eventually(t, func() error {
		if role := replica.Info("role"); role != "master" {
			return fmt.Errorf("the replica is a %s", role)
		}
		return nil
	})
	d.publishSteady("b")
	reads.await("b")
}

// The endpoint sleeps through a publish and the retirement of its version, and wakes to requests.
func TestServeThatIsBehindGivesNoFalseMiss(t *testing.T) {
	t.Parallel()
	d := datasetOn(t, "--redis", redistest.Start(t).Addr)
	d.loader(0, "load", d.file("k\told\n"))
	e := d.serve()
	conn := dialRaw(t, e.addr)
	e.awaitMetric(t, "clients 1")
	e.signal(syscall.SIGSTOP)
	d.loader(0, "load", "--keep", "0", d.file("k\tnew\n"))
	io.WriteString(conn, "GET k\nQUIT\n")
	e.signal(syscall.SIGCONT)
	if got, err := io.ReadAll(conn); string(got) != "$3\r\nnew\r\n+OK\r\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestServeLeavesOutServersThatLackTheData(t *testing.T) {
	t.Parallel()
	masters := startSeveral(t, 2)
	link := redistest.NewLink(t, masters[1].Addr)
	late := masters[1].StartReplicaVia(link)
	file := shardsFileOf(t, `scheme = "mod"`, masters[0].Addr, masters[1].Addr)
	d := datasetOn(t, "--shards", file)
	d.publishSteady("a")
	// The replica believes that it still follows, but its master has dropped it, so the publish does not wait.
	link.BlackHole(true)
	masters[1].Do("CLIENT", "KILL", "TYPE", "replica")
	d.publishSteady("b")
	e := d.serve("--read-timeout", "0.2")
	client := clientOf(t, redis.Options{Addr: e.addr, ReadTimeout: -1})
	probes := commandStat(late, "info", "calls")
	if err := os.Rename(shardsFileOf(t, `scheme = "mod"`, masters[0].Addr, replicatedShard(masters[1], late)), file); err != nil {
		t.Fatal(err)
	}
	redistest.Eventually(t, func() error {
		if got, err := client.Get(t.Context(), "u1").Result(); got != "b" {
			t.Fatalf("beside a stale replica, got %q, %v", got, err)
		}
		if probes++; commandStat(late, "info", "calls") < probes+4 { // this is an INFO too
			return fmt.Errorf("the replica has hardly been probed")
		}
		return nil
	})
	link.BlackHole(false)
	link.Reset()
	e.awaitMetric(t, `healthy_replicas{shard="s1"} 1`)
	link.BlackHole(true)
	masters[1].Do("SET", "other", "write")
	e.awaitMetric(t, `healthy_replicas{shard="s1"} 0`)

	late.Kill()
	masters[1].Restart()
	e.awaitHealth(t, http.StatusServiceUnavailable, "lacks the shard's keys")
	if _, err := client.Get(t.Context(), "u1").Result(); err == nil || !strings.Contains(err.Error(), "shard s1 cannot be read") {
		t.Errorf("from an emptied shard, got %v", err)
	}
	if got, err := client.Get(t.Context(), "u2").Result(); got != "b" {
		t.Errorf("from the other shard, got %q, %v", got, err)
	}
}

func TestServeScansMissNothingWhenTheirServerDies(t *testing.T) {
	t.Parallel()
	const members = 2000
	master := redistest.Start(t)
	replicas := []*redistest.Server{master.StartReplica(), master.StartReplica()}
	d := datasetOn(t, "--redis", master.Addr)
	d.loader(0, "load", "--type", "set", d.file(strings.NewReplacer("u", "k\tm", "\tv", "").Replace(datasetRows(members, "v"))))
	client := clientOf(t, redis.Options{Addr: d.serve("--read-timeout", "1m").addr, ReadTimeout: -1})
	for _, killAt := range []int{-1, members / 2} {
		seen, steps := map[string]bool{}, 0
		for cursor := uint64(0); cursor != 0 || steps == 0; {
			page, next, err := client.SScan(t.Context(), "k", cursor, "", 100).Result()
			if err != nil {
				t.Fatal(err)
			}
			for _, member := range page {
				seen[member] = true
			}
			if cursor, steps = next, steps+len(page); steps-len(page) < killAt && steps >= killAt {
				replicas[slices.IndexFunc(replicas, func(s *redistest.Server) bool { return commandStat(s, "sscan", "calls") > 0 })].Kill()
			}
		}
		if len(seen) != members || killAt < 0 && steps != members {
			t.Errorf("with a death at %d, saw %d members in %d elements", killAt, len(seen), steps)
		}
	}
}
