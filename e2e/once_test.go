package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"shardload/internal/redistest"
)

// onceChanges would show at once if any part of them were applied twice, or not at all.
var onceChanges = map[string]change{
	"append": {typ: "list", mode: "merge", combine: "last", push: "tail", from: "oldest"},
	"sum":    {typ: "hash", mode: "merge", combine: "sum", push: "tail", from: "oldest"},
}

func init() {
	for name, c := range onceChanges {
		soakWorkloads[name] = func(random *rand.Rand) loadPlan { return oncePlan(random, c) }
	}
}

// oncePlan changes keys of which some exist, and some take several pieces.
func oncePlan(random *rand.Rand, c change) loadPlan {
	rowsOf := func(keys int) (rows []modelRow) {
		for i := range keys {
			for range map[bool]int{false: 5, true: 2500}[i%1500 == 700] {
				rows = append(rows, modelRow{spreadKey(i), fmt.Sprintf("%040d", random.IntN(4000)), 1 + random.IntN(1000)})
			}
		}
		return rows
	}
	m, first := model{}, c
	first.mode = "replace"
	old, rows := rowsOf(1000), rowsOf(6000)
	m.apply(first, old)
	m.apply(c, rows)
	return loadPlan{
		flags: append(c.flags(), "--load-id", "once"), rows: c.csv(rows), want: m.data(c.typ, c.push), needsRouting: true,
		before: &loadPlan{flags: first.flags(), rows: first.csv(old)},
	}
}

// routedFor passes the rows through the partitioner and a sort, if the plan needs that.
func (p loadPlan) routedFor(t *testing.T, target []string) loadPlan {
	if p.needsRouting {
		p.rows = strings.Join(routedOf(t, p.rows, slices.Concat(p.flags, target, []string{"--partitions", "1"})...), "")
	}
	return p
}

func TestAppendsAndSumsApplyExactlyOnce(t *testing.T) {
	scripts := func(s *redistest.Server) int { return commandStat(s, "evalsha", "calls") }
	for name, c := range onceChanges {
		plan := oncePlan(rand.New(rand.NewPCG(3, 4)), c).routedFor(t, nil)
		// begin leaves a load in the middle, with some of its changes applied.
		begin := func(t *testing.T, master *redistest.Server, flags ...string) *fedLoad {
			plan.before.load(t, flags...).wantStatus(t, 0)
			load := startFed(t, plan, flags...)
			load.feedTo(0.5)
			load.await("scripts", func() bool { return scripts(master) > 100 })
			return load
		}
		for fault, strike := range map[string]func(*testing.T, *redistest.Server) *redistest.Server{
			"killed and run again": func(t *testing.T, s *redistest.Server) *redistest.Server {
				load := begin(t, s, "--redis", s.Addr)
				load.signal(syscall.SIGKILL)
				load.wait()
				plan.load(t, "--redis", s.Addr).wantStatus(t, 0)
				return s
			},
			"two attempts at once": func(t *testing.T, s *redistest.Server) *redistest.Server {
				load, twin := begin(t, s, "--redis", s.Addr), startFed(t, plan, "--redis", s.Addr)
				twin.feedTo(0.9)
				load.finish().wantStatus(t, 0)
				twin.finish().wantStatus(t, 0)
				return s
			},
			"cut off inside a key": func(t *testing.T, s *redistest.Server) *redistest.Server {
				plan.before.load(t, "--redis", s.Addr).wantStatus(t, 0)
				cut, large := plan, strings.ReplaceAll(spreadKey(2200), "é", "%c3%a9")+" "
				if cut.rows = plan.rows[:strings.LastIndex(plan.rows, large)]; !strings.Contains(cut.rows, large) {
					t.Fatal("the key does not span lines")
				}
				cut.rows = cut.rows[:strings.LastIndexByte(cut.rows, '\n')+1]
				cut.load(t, "--redis", s.Addr).wantStatus(t, 3)
				plan.load(t, "--redis", s.Addr).wantStatus(t, 0)
				return s
			},
			"replies dropped and scripts flushed": func(t *testing.T, s *redistest.Server) *redistest.Server {
				link := redistest.NewLink(t, s.Addr)
				load := begin(t, s, "--redis", link.Addr)
				load.loseReplies(link, func() int { return scripts(s) })
				s.Do("SCRIPT", "FLUSH")
				wantReplay(t, load.finish())
				return s
			},
			"failover": func(t *testing.T, s *redistest.Server) *redistest.Server {
				replica := s.StartReplica()
				sentinel := redistest.StartSentinel(t, s)
				load := begin(t, s, "--redis", sentinel.Addr, "--sentinel", redistest.SentinelName)
				load.feedTo(0.8)
				s.Kill()
				wantReplay(t, load.finish())
				return replica
			},
		} {
			t.Run(name+" "+fault, func(t *testing.T) {
				t.Parallel()
				plan.check(t, redistest.Snapshot(t, strike(t, redistest.Start(t))))
			})
		}
	}
}
