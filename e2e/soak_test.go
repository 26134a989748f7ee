package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"shardload/internal/redistest"
)

// soakWorkloads make a megabyte or two of rows, with keys from spreadKey. Another file may add more in its init.
var soakWorkloads = map[string]func(*rand.Rand) loadPlan{}

func init() {
	for _, kind := range planKinds {
		soakWorkloads["replace-"+kind] = func(random *rand.Rand) loadPlan {
			shape := planShape{kind: kind, keys: 4000 + random.IntN(3000), ttl: random.IntN(2) == 0, large: random.IntN(2) * 2000}
			plan := shape.plan(random)
			if random.IntN(2) == 0 && kind != "string" { // some keys exist already, with another type
				plan.before = new(planShape{kind: "hash", keys: 500, ttl: !shape.ttl}.plan(random))
			}
			return plan
		}
	}
}

// TestSoak runs the seeds in $SOAK_SEEDS, such as 17 or 1-200.
func TestSoak(t *testing.T) {
	t.Parallel()
	from, to, _ := strings.Cut(cmp.Or(os.Getenv("SOAK_SEEDS"), "1-8"), "-")
	first, _ := strconv.ParseUint(from, 10, 32)
	last, _ := strconv.ParseUint(cmp.Or(to, from), 10, 32)
	if first < 1 || last < first {
		t.Fatalf("SOAK_SEEDS is %q, want such as 17 or 1-200", os.Getenv("SOAK_SEEDS"))
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			soak(t, seed)
		})
	}
}

// A soakRun is one load, its servers, and what has been done to them.
type soakRun struct {
	*testing.T
	random *rand.Rand
	load   *fedLoad
	step   float64 // the part of the rows that each fault gets

	flags    []string
	masters  []*redistest.Server
	replicas []*redistest.Server // of each master, if any
	links    []*redistest.Link   // between the reducer and each master, if any
	cluster  *redistest.Cluster
	sentinel *redistest.Server

	disrupted bool // roles have changed or data is gone, which happens once in a run at most
	resharded bool
	lossy     bool // confirmed writes may be gone, so the load may fail
}

func soak(t *testing.T, seed uint64) {
	s := &soakRun{T: t, random: rand.New(rand.NewPCG(seed, 0))}
	workload, topology := pickName(s.random, soakWorkloads), pickName(s.random, soakTopologies)
	t.Logf("%s on %s", workload, topology)
	plan := soakWorkloads[workload](s.random)
	soakTopologies[topology](s)
	if plan.before != nil {
		t.Log("over other data")
		plan.before.load(t, s.flags...).wantStatus(t, 0)
	}

	faults := 2 + s.random.IntN(3)
	s.step = 0.7 / float64(faults)
	s.begin(plan.routedFor(t, s.flags), 0.25)
	for faults > 0 && s.load.running() {
		if name := pickName(s.random, soakFaults); soakFaults[name](s) {
			t.Log(name)
			faults--
		}
	}
	r := s.load.finish()
	if s.lossy && r.status == 1 {
		t.Log("failed, as it may: ", r.stderr)
		wantOneFailure(t, r, "run the load again")
		return
	}
	receipt := faultReceiptOf(t, r.wantStatus(t, 0))
	t.Logf("resent %d", receipt.Resent)
	if s.cluster != nil {
		s.masters = s.cluster.CurrentMasters()
	}
	if receipt.Replicas > 0 && !s.disrupted && s.cluster == nil {
		plan.check(t, redistest.Snapshot(t, s.replicas...))
	}
	plan.check(t, redistest.Snapshot(t, s.masters...))
}

// begin starts an attempt, and waits until it has reached the first master. It need not stay there:
// one that meets an existing key hangs up, and comes back with more input.
func (s *soakRun) begin(plan loadPlan, part float64) {
	visits := func() int { return commandStat(s.masters[0], "subscribe", "calls") }
	before := visits()
	s.load = startFed(s, plan, s.flags...)
	s.load.feedTo(part)
	s.load.await("writers", func() bool { return visits() > before })
}

func pickName[T any](random *rand.Rand, from map[string]T) string {
	return slices.Sorted(maps.Keys(from))[random.IntN(len(from))]
}

// flow gives the load more rows, and up to that long to run into the fault at hand.
func (s *soakRun) flow(most time.Duration) {
	s.load.feedTo(min(0.97, float64(s.load.fed)/float64(len(s.load.plan.rows))+s.step))
	time.Sleep(time.Duration(s.random.Int64N(int64(most))))
}

func (s *soakRun) anyShard() int { return s.random.IntN(len(s.masters)) }

// startShards starts masters behind links, and returns the links' addresses.
func (s *soakRun) startShards(n int, replicated bool) (addrs []string) {
	s.masters = startSeveral(s, n)
	for _, master := range s.masters {
		link := redistest.NewLink(s, master.Addr)
		s.links, addrs = append(s.links, link), append(addrs, link.Addr)
		if replicated {
			s.replicas = append(s.replicas, master.StartReplica())
		}
	}
	return addrs
}

func (s *soakRun) startCluster(replicas int) {
	s.cluster = redistest.StartCluster(s, 3, replicas)
	s.masters, s.replicas = slices.Clone(s.cluster.Masters), slices.Concat(s.cluster.Replicas...)
	s.flags = []string{"--redis", strings.Join(redistest.Addrs(s.masters), ",")}
}

var soakTopologies = map[string]func(*soakRun){
	"one server": func(s *soakRun) { s.flags = []string{"--redis", s.startShards(1, false)[0]} },
	"a replica":  func(s *soakRun) { s.flags = []string{"--redis", s.startShards(1, true)[0]} },
	"shards": func(s *soakRun) {
		scheme := []string{"mod", "crc32", "xxhash", "ring", "ketama", "modula"}[s.random.IntN(6)]
		s.flags = []string{"--shards", shardsFileOf(s, fmt.Sprintf("scheme = %q", scheme), s.startShards(3, s.random.IntN(2) == 0)...)}
	},
	"Sentinel": func(s *soakRun) {
		s.masters = startSeveral(s, 1)
		s.replicas = append(s.replicas, s.masters[0].StartReplica())
		// Only the faults below fail it over.
		s.sentinel = redistest.StartSentinel(s, s.masters[0], "sentinel down-after-milliseconds "+redistest.SentinelName+" 30000")
		s.flags = []string{"--redis", s.sentinel.Addr, "--sentinel", redistest.SentinelName}
	},
	"a Cluster":               func(s *soakRun) { s.startCluster(0) },
	"a Cluster with replicas": func(s *soakRun) { s.startCluster(1) },
}

// killTask is the fault of an engine that gives an attempt up, and runs the task again.
func (s *soakRun) killTask() bool {
	if s.disrupted {
		return false
	}
	s.flow(30 * time.Millisecond)
	s.load.signal(syscall.SIGKILL)
	s.load.wait()
	fed := float64(s.load.fed) / float64(len(s.load.plan.rows))
	s.begin(s.load.plan, fed)
	return true
}
