package e2e

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"shardload/internal/redistest"
)

func TestFaultClusterFailovers(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, 3, 1)
	load := func(kind string, strike func(*fedLoad)) {
		for _, master := range c.CurrentMasters() {
			master.Do("FLUSHALL")
			master.Do("CONFIG", "RESETSTAT")
		}
		plan := planOf(kind, 12000)
		l := beginFed(t, plan, c.CurrentMasters(), "--redis", c.Addr)
		strike(l)
		wantReplay(t, l.finish())
		plan.check(t, c.Snapshot())
	}
	load("string", func(l *fedLoad) {
		promote(t, c.Replicas[1][0])
	})
	load("zset", func(l *fedLoad) {
		// The seed dies with writes in its socket, and others that it has confirmed.
		l.awaitConfirmed(c.Masters[0])
		c.Masters[0].Pause()
		l.feedTo(2.0 / 3)
		time.Sleep(200 * time.Millisecond)
		c.Masters[0].Kill()
	})
}

// promote is CLUSTER FAILOVER, asked again if the Cluster is not ready for it.
func promote(t testing.TB, replica *redistest.Server) {
	var asked time.Time
	redistest.Eventually(t, func() error {
		if replica.Info("role") == "master" {
			return nil
		}
		if time.Since(asked) > 6*time.Second && replica.Client.ClusterFailover(t.Context()).Err() == nil {
			asked = time.Now()
		}
		return fmt.Errorf("%s is still a replica", replica.Addr)
	})
}

// The old master goes on taking writes for seconds after its replica has been promoted.
func TestFaultSentinelFailover(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	replica := master.StartReplica()
	sentinel := redistest.StartSentinel(t, master)
	flags := []string{"--redis", sentinel.Addr, "--sentinel", redistest.SentinelName}
	plan := planOf("hash", 6000)
	l := beginFed(t, plan, []*redistest.Server{master}, flags...)
	l.awaitConfirmed(master)
	sentinel.Do("SENTINEL", "FAILOVER", redistest.SentinelName)
	late := startFed(t, loadPlan{rows: "late\tv\n"}, flags...)
	l.await("a promotion", func() bool { return replica.Info("role") == "master" })
	wantReplay(t, l.finish())
	late.finish().wantStatus(t, 0)
	plan.want["late"] = redistest.Value{Type: "string", String: "v"}
	plan.check(t, redistest.Snapshot(t, replica))
}

// Without WAIT a failover that lost nothing can still be proved to be one.
func TestFaultFailoverWithoutWait(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t, "rename-command WAIT ''")
	replica := master.StartReplica()
	link := redistest.NewLink(t, master.Addr)
	shards := shardsFileOf(t, `scheme = "crc32"`, link.Addr)
	plan := planOf("list", 6000)
	l := beginFed(t, plan, []*redistest.Server{master}, "--shards", shards)
	l.awaitConfirmed(master)
	link.BlackHole(true)
	master.AwaitReplica(replica)
	replica.Do("REPLICAOF", "NO", "ONE")
	moveFile(t, shardsFileOf(t, `scheme = "crc32"`, replica.Addr), shards)
	master.Kill()
	link.Reset()
	l.finish().wantStatus(t, 0)
	plan.check(t, redistest.Snapshot(t, replica))
}

func TestFaultMovingSlots(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, 2, 0)
	other := func(slot int) *redistest.Server {
		if c.Owner(slot) == c.Masters[0] {
			return c.Masters[1]
		}
		return c.Masters[0]
	}
	reset := func() {
		for _, master := range c.Masters {
			master.Do("FLUSHALL")
			master.Do("CONFIG", "RESETSTAT")
		}
	}
	random := rand.New(rand.NewPCG(3, 4))
	for _, kind := range []string{"string", "hash"} { // MSET and RESTORE end while the slot is half moved
		reset()
		slot := c.Slot("m")
		from := c.Owner(slot)
		plan := planShape{kind: kind, keys: 6000, key: func(i int) string { return fmt.Sprint("{m}", i) }}.plan(random)
		l := beginFed(t, plan, []*redistest.Server{from}, "--redis", c.Addr)
		move := c.BeginMove(slot, other(slot))
		move.MoveKeys(100)
		wantReplay(t, l.finish())
		if !hasRefused(from, "ASK") {
			t.Fatalf("%s: no write met the moving slot", kind)
		}
		move.Finish()
		plan.check(t, c.Snapshot())
	}

	reset() // a staged key must wait until its slot has moved
	slot := c.Slot("m")
	from, to := c.Owner(slot), other(slot)
	plan := planShape{kind: "zset", keys: 3000, large: 500, ttl: true, key: func(i int) string { return fmt.Sprint("{m}", i) }}.plan(random)
	l := beginFed(t, plan, []*redistest.Server{from}, "--redis", c.Addr)
	move := c.BeginMove(slot, to)
	l.endInput()
	l.await("tries of a staged key", func() bool { return hasRefused(to, "MOVED") })
	move.Finish()
	wantReplay(t, l.finish())
	plan.check(t, c.Snapshot())
	if got := keysOn(c.Masters...); got != len(plan.want) {
		t.Errorf("%d staging keys are left", got-len(plan.want))
	}

	reset() // every slot in use changes hands while rows keep coming
	plan = planOf("string", 12000)
	l = beginFed(t, plan, c.Masters, "--redis", c.Addr)
	for tag := range planTags {
		l.feedTo(1.0/3 + float64(tag)/(2*planTags))
		slot := c.Slot(spreadKey(tag))
		c.MoveSlot(slot, other(slot))
	}
	wantReplay(t, l.finish())
	plan.check(t, c.Snapshot())
}

func TestCompatRandomResets(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	replica := master.StartReplica()
	link := redistest.NewLink(t, master.Addr)
	link.ResetRandomly(7, 300_000)
	for _, kind := range []string{"string", "list"} {
		master.Do("FLUSHALL")
		plan := planShape{kind: kind, keys: 6000, large: 3000}.plan(rand.New(rand.NewPCG(5, 6)))
		wantReplay(t, plan.load(t, "--redis", link.Addr))
		plan.check(t, redistest.Snapshot(t, replica))
	}
}

func TestFaultRepliesDropped(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	link := redistest.NewLink(t, server.Addr)
	plan := planShape{kind: "list", keys: 6000, large: 1000}.plan(rand.New(rand.NewPCG(7, 8)))
	l := beginFed(t, plan, []*redistest.Server{server}, "--redis", link.Addr)
	l.loseReplies(link, func() int { return keysOn(server) })
	wantReplay(t, l.finish())
	plan.check(t, redistest.Snapshot(t, server))
}

func TestFaultStall(t *testing.T) {
	t.Parallel()
	servers := startSeveral(t, 2)
	plan := planOf("string", 6000)
	// One sits the stall out. The other gives its connection up, and must not be overtaken by what that holds.
	loads := []*fedLoad{
		beginFed(t, plan, servers[:1], "--redis", servers[0].Addr),
		beginFed(t, plan, servers[1:], "--redis", servers[1].Addr, "--retry-for", "14s"),
	}
	for i, l := range loads {
		servers[i].Pause()
		l.feedTo(1)
	}
	time.Sleep(8 * time.Second)
	for _, server := range servers {
		server.Resume()
	}
	for i, l := range loads {
		l.finish().wantStatus(t, 0)
		plan.check(t, redistest.Snapshot(t, servers[i]))
	}
}

func TestFaultMaxClients(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	plan := planOf("set", 6000)
	refuseAWhile := func(l *fedLoad) {
		before := server.InfoNumber("rejected_connections")
		l.await("refused connections", func() bool { return server.InfoNumber("rejected_connections") > before+5 })
		server.Do("CONFIG", "SET", "maxclients", 100)
	}
	server.Do("CONFIG", "SET", "maxclients", 1)
	l := startFed(t, plan, "--redis", server.Addr)
	refuseAWhile(l) // at the start
	l.feedTo(1.0 / 3)
	l.await("keys", func() bool { return keysOn(server) > 0 })
	server.Do("CONFIG", "SET", "maxclients", 1)
	hangUpOnClients(server)
	l.endInput()
	refuseAWhile(l)
	l.finish().wantStatus(t, 0)
	plan.check(t, redistest.Snapshot(t, server))
}

func TestFaultUncoveredSlotAtTheStart(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, 1, 0)
	node, plan := c.Masters[0], planOf("hash", 100)
	node.Do("CLUSTER", "DELSLOTS", 7)
	wantOneFailure(t, plan.load(t, "--redis", c.Addr, "--retry-for", "100ms"), "gave up after", "no master for slot 7")
	before := commandStat(node, "hello", "calls")
	l := startFed(t, plan, "--redis", c.Addr)
	l.await("tries", func() bool { return commandStat(node, "hello", "calls") > before+2 })
	node.Do("CLUSTER", "ADDSLOTS", 7)
	l.finish().wantStatus(t, 0)
	plan.check(t, c.Snapshot())
}

func beginThroughLink(t *testing.T, retryFor string) (*fedLoad, *redistest.Server, *redistest.Link) {
	server := redistest.Start(t)
	link := redistest.NewLink(t, server.Addr)
	return beginFed(t, planOf("hash", 3000), []*redistest.Server{server}, "--redis", link.Addr, "--retry-for", retryFor), server, link
}

// The time that a load waits for its input is not time spent retrying.
func TestFaultWhileInputIsIdle(t *testing.T) {
	t.Parallel()
	l, server, link := beginThroughLink(t, "5s")
	link.Reset()
	time.Sleep(5200 * time.Millisecond)
	l.finish().wantStatus(t, 0)
	l.plan.check(t, redistest.Snapshot(t, server))
}

// Nor is the time for which it was stopped.
func TestFaultWhileTheWriterStandsStill(t *testing.T) {
	t.Parallel()
	l, server, link := beginThroughLink(t, "6s")
	link.BlackHole(true)
	l.feedTo(1)
	time.Sleep(300 * time.Millisecond)
	l.signal(syscall.SIGSTOP)
	link.Reset()
	link.BlackHole(false)
	time.Sleep(6 * time.Second)
	l.signal(syscall.SIGCONT)
	l.finish().wantStatus(t, 0)
	l.plan.check(t, redistest.Snapshot(t, server))
}

func TestFaultReplicaDies(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	replica := master.StartReplica()
	plan := planOf("hash", 3000)
	free := beginFed(t, plan, []*redistest.Server{master}, "--redis", master.Addr, "--retry-for", "4s")
	strict := startFed(t, plan, "--redis", master.Addr, "--retry-for", "2s", "--min-replicas", "1")
	strict.await("two writers", func() bool { return writersOn(master) == 2 })
	replica.Kill()
	free.feedTo(1)
	wantOneFailure(t, strict.finish(), "has 0 replicas online, and --min-replicas is 1")
	if receipt := faultReceiptOf(t, free.finish().wantStatus(t, 0)); receipt.Replicas != 0 {
		t.Errorf("the receipt claims %d replicas", receipt.Replicas)
	}
	plan.check(t, redistest.Snapshot(t, master))
}
