package e2e

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"shardload/internal/redistest"
)

// limitMemory leaves s that much room.
func limitMemory(s *redistest.Server, room int, policy string) {
	s.Do("CONFIG", "SET", "maxmemory-policy", policy)
	s.Do("CONFIG", "SET", "maxmemory", int(s.InfoNumber("used_memory"))+room)
}

func moveFile(t testing.TB, from, to string) {
	t.Helper()
	if err := os.Rename(from, to); err != nil {
		t.Fatal(err)
	}
}

func TestFaultOutOfMemory(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	limitMemory(server, 1<<20, "noeviction")
	plan := planOf("hash", 12000)
	r := plan.load(t, "--redis", server.Addr)
	wantOneFailure(t, r, server.Addr+" is out of memory")
	got := redistest.Snapshot(t, server)
	if receipt := faultReceiptOf(t, r); receipt.Keys == 0 || receipt.Keys > len(got) {
		t.Errorf("the receipt counts %d keys, and the server has %d", receipt.Keys, len(got))
	}
	for key := range plan.want {
		if _, written := got[key]; !written {
			delete(plan.want, key)
		}
	}
	plan.check(t, got) // each is whole
}

func TestCompatNothingIsEvicted(t *testing.T) {
	t.Parallel()
	plan := planOf("string", 24000)
	for _, tasks := range []int{1, 4} {
		server := redistest.Start(t)
		server.Do("DEBUG", "POPULATE", 5000, "old")
		limitMemory(server, 4<<20, "allkeys-lru")
		var loads []*fedLoad
		for task := range tasks {
			loads = append(loads, startFed(t, plan, "--redis", server.Addr, "--prefix", fmt.Sprint(task)))
		}
		loads[0].await("all tasks", func() bool { return writersOn(server) == tasks }) // whose buffers take memory too
		for _, l := range loads {
			l.feedTo(1)
		}
		for _, l := range loads {
			wantOneFailure(t, l.finish(), "under allkeys-lru more would evict", "--allow-eviction")
		}
		if evicted, old := server.Info("evicted_keys"), len(server.Do("KEYS", "old:*").([]any)); evicted != "0" || old != 5000 {
			t.Fatalf("%d tasks: %s keys were evicted, and %d old ones are left", tasks, evicted, old)
		}
		if tasks == 1 {
			plan.load(t, "--redis", server.Addr, "--allow-eviction").wantStatus(t, 0)
			if server.Info("evicted_keys") == "0" {
				t.Fatal("the data fits")
			}
		}
	}
}

func TestFaultEvictionByAnother(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	l := beginFed(t, planOf("hash", 3000), []*redistest.Server{server}, "--redis", server.Addr)
	server.Do("DEBUG", "POPULATE", 1000, "other", 20000)
	limitMemory(server, -1<<20, "allkeys-random")
	server.Do("CONFIG", "SET", "maxmemory", 0)
	wantOneFailure(t, l.finish(), "keys during the load, so data is missing")
}

func TestCompatMasterRestartedEmpty(t *testing.T) {
	t.Parallel()
	for _, fed := range []float64{0, 1} { // with rows still to come, and with none
		server := redistest.Start(t)
		l := beginFed(t, planOf("hash", 3000), []*redistest.Server{server}, "--redis", server.Addr)
		l.feedTo(fed)
		l.awaitConfirmed(server)
		server.Restart()
		wantOneFailure(t, l.finish(), server.Addr+" restarted, and writes that it had confirmed may be gone")
	}
}

func TestFaultRestartWithoutInfo(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "user loader on >pw ~* &* +@all -info")
	for range 100 { // a server that has been up for a while
		server.Do("CLIENT", "KILL", "TYPE", "normal", "SKIPME", "no")
	}
	l := beginFed(t, planOf("hash", 3000), []*redistest.Server{server}, "--redis", "redis://loader:pw@"+server.Addr)
	l.awaitConfirmed(server)
	server.Restart()
	if r := l.finish().wantStatus(t, 1); !strings.Contains(r.stderr, "restarted, and writes") {
		t.Fatal(r.stderr)
	}
}

func TestFaultStaleReplicaPromoted(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	stale := master.StartReplica()
	master.StartReplica()
	stale.Do("REPLICAOF", "127.0.0.1", redistest.FreePort(t))
	redistest.Eventually(t, func() error {
		if n := master.Info("connected_slaves"); n != "1" {
			return fmt.Errorf("%s replicas", n)
		}
		return nil
	})
	shards := shardsFileOf(t, `scheme = "mod"`, master.Addr)
	l := beginFed(t, planOf("hash", 6000), []*redistest.Server{master}, "--shards", shards)
	l.awaitConfirmed(master)
	master.Kill()
	stale.Do("REPLICAOF", "NO", "ONE")
	moveFile(t, shardsFileOf(t, `scheme = "mod"`, stale.Addr), shards)
	wantOneFailure(t, l.finish(), stale.Addr+" took over from "+master.Addr+", but may lack writes")
}

func TestFaultShardDown(t *testing.T) {
	t.Parallel()
	servers := startSeveral(t, 2)
	shards := shardsFileOf(t, `scheme = "crc32"`, redistest.Addrs(servers)...)
	plan := planOf("hash", 6000)
	l := beginFed(t, plan, servers, "--shards", shards, "--retry-for", "4s")
	servers[1].Kill()
	wantOneFailure(t, l.finish(), "gave up after", "cannot connect to "+servers[1].Addr, "--retry-for")

	// At the start it is taken for a wrong address, and not waited for.
	for _, target := range [][]string{{"--shards", shards}, {"--redis", servers[1].Addr}} {
		r := plan.load(t, append(target, "--retry-for", "1h")...)
		wantOneFailure(t, r, "reducer: cannot connect to "+servers[1].Addr+": connection refused")
	}
}

func TestFaultFrozenReplica(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	replica := master.StartReplica()
	l := beginFed(t, planOf("hash", 3000), []*redistest.Server{master}, "--redis", master.Addr, "--retry-for", "6s")
	replica.Pause()
	wantOneFailure(t, l.finish(), "the replicas of "+master.Addr+" have not confirmed a write")
}

// endlessRows is input without end, and counts how much of it was taken.
type endlessRows struct{ taken atomic.Int64 }

func (e *endlessRows) Read(p []byte) (int, error) {
	const width = 1024
	rows := p[:0]
	for len(rows)+width <= len(p) {
		rows = fmt.Appendf(rows, "%022d\t%01000d\n", e.taken.Add(width)/width, 0)
	}
	return len(rows), nil
}

func startEndless(t *testing.T, flags ...string) (*fedLoad, *endlessRows) {
	cmd, input := command("reducer", flags...), new(endlessRows)
	cmd.Stdin = input
	return &fedLoad{process: start(t, cmd)}, input
}

// Memory is bounded because the reducer stops reading.
func TestFaultPausedShardStopsTheInput(t *testing.T) {
	t.Parallel()
	servers := startSeveral(t, 2)
	l, input := startEndless(t, "--shards", shardsFileOf(t, `scheme = "mod"`, redistest.Addrs(servers)...), "--retry-for", "2s")
	l.await("keys", func() bool { return keysOn(servers[0]) > 0 })
	servers[0].Pause()
	before := input.taken.Load()
	wantOneFailure(t, l.wait(), "gave up after", servers[0].Addr, "answer")
	if taken := input.taken.Load() - before; taken > 24<<20 {
		t.Errorf("it read %d MB more while a shard was paused", taken>>20)
	}
}

func TestFaultSignalsGiveTrueCounts(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		master := redistest.Start(t)
		replica := master.StartReplica()
		l, _ := startEndless(t, "--redis", master.Addr)
		l.await("keys", func() bool { return keysOn(master) > 2000 })
		l.signal(sig)
		r := l.wait()
		wantOneFailure(t, r, sig.String())
		if got := faultReceiptOf(t, r).Keys; got != keysOn(master) || got != keysOn(replica) {
			t.Errorf("%v: the receipt counts %d keys, the master has %d and its replica %d", sig, got, keysOn(master), keysOn(replica))
		}
	}
}

func TestFaultSignalEndsEveryWait(t *testing.T) {
	t.Parallel()
	for name, strike := range map[string]func(*fedLoad, *redistest.Server){
		"input":  func(*fedLoad, *redistest.Server) {},
		"reply":  func(l *fedLoad, s *redistest.Server) { s.Pause(); l.feedTo(1) },
		"server": func(l *fedLoad, s *redistest.Server) { s.Kill(); l.feedTo(1) },
	} {
		server := redistest.Start(t)
		l := beginFed(t, planOf("hash", 3000), []*redistest.Server{server}, "--redis", server.Addr, "--retry-for", "1h")
		strike(l, server)
		time.Sleep(100 * time.Millisecond)
		l.signal(syscall.SIGTERM)
		l.await("an end to the wait for "+name, func() bool { return !l.running() })
		wantOneFailure(t, l.wait(), "terminated")
	}
}

func TestFaultSignalLeavesNoSpill(t *testing.T) {
	t.Parallel()
	server, dir := redistest.Start(t), t.TempDir()
	cmd, input := command("loader", "load", "--redis", server.Addr, "--memory", "1MiB", "--temp-dir", dir, "-"), new(endlessRows)
	cmd.Stdin = input
	l := &fedLoad{process: start(t, cmd)}
	l.await("rows beyond --memory", func() bool { return input.taken.Load() > 16<<20 })
	l.signal(syscall.SIGINT)
	wantOneFailure(t, l.wait(), "interrupt")
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 || keysOn(server) > 0 {
		t.Errorf("it left %v (%v), and %d keys", left, err, keysOn(server))
	}
}
