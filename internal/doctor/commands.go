package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"shardload/internal/fault"
)

const (
	costliestShown = 5
	slowestShown   = 3
	slowLogAge     = 24 * time.Hour
	leastCalls     = 100 // for a mean to count
	slowMean       = time.Millisecond
)

// Cost is what one command has cost all servers since their statistics were reset.
type Cost struct {
	Command string  `json:"command"`
	Calls   int64   `json:"calls"`
	Seconds float64 `json:"seconds"`
}

// notData are the commands of operators and replicas, which say nothing about how the data is used.
var notData = strings.Fields("info config slowlog client command cluster debug psync sync replconf replicaof slaveof failover " +
	"bgsave bgrewriteaof ping hello auth select wait waitaof")

var hints = []struct{ commands, fix string }{
	{"lrem", "LREM searches from the head, or with a negative count from the tail: start at the end where the element is " +
		"(--from oldest or newest), or use a zset"},
	{"keys", `use SCAN, or "loader export" and "loader delete"`},
	{"del flushdb flushall", "use UNLINK or ASYNC, or turn lazy freeing on"},
	{"hgetall hkeys hvals smembers", "read only what is needed, or page with HSCAN or SSCAN"},
	{"lrange zrange zrevrange zrangebyscore zrevrangebyscore", "ask for a short range, and bound the key with --max-len"},
	{"lindex linsert lset lpos", "these walk the list: keep it short, or use a hash or a zset"},
}

const generalHint = "give it fewer or smaller keys at a time; SLOWLOG GET shows who sends it, and SLOWLOG RESET clears this"

func hintFor(command string) string {
	for _, hint := range hints {
		if slices.Contains(strings.Fields(hint.commands), command) {
			return hint.fix
		}
	}
	return generalHint
}

func (n *node) costs() (costs []Cost) {
	for _, field := range slices.Sorted(maps.Keys(n.info.Fields)) {
		name, ok := strings.CutPrefix(field, "cmdstat_")
		if name, _, _ = strings.Cut(name, "|"); !ok || slices.Contains(notData, name) {
			continue
		}
		var calls, microseconds int64
		if _, err := fmt.Sscanf(n.info.Fields[field], "calls=%d,usec=%d", &calls, &microseconds); err == nil && calls > 0 {
			costs = append(costs, Cost{name, calls, float64(microseconds) / 1e6})
		}
	}
	return costs
}

func costliest(nodes []*node) []Cost {
	all := []Cost{}
	for _, n := range nodes {
		for _, cost := range n.costs() {
			if i := slices.IndexFunc(all, func(c Cost) bool { return c.Command == cost.Command }); i >= 0 {
				all[i].Calls, all[i].Seconds = all[i].Calls+cost.Calls, all[i].Seconds+cost.Seconds
			} else {
				all = append(all, cost)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Cost) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return all[:min(len(all), costliestShown)]
}

// checkSlowLog reports the commands that were slow in the last day, and those that are slow on average.
// Of a command's arguments it shows only the key, where the first is sure to be one.
func (n *node) checkSlowLog() {
	type slow struct {
		command, key string
		times        int
		worst        time.Duration
	}
	var all []slow
	for _, entry := range n.slow { // id, time, microseconds, arguments
		if len(entry.Array) < 4 || len(entry.Array[3].Array) == 0 {
			continue
		}
		args, took := entry.Array[3].Array, time.Duration(entry.Array[2].Int)*time.Microsecond
		command := strings.ToLower(args[0].Text)
		if time.Since(time.Unix(entry.Array[1].Int, 0)) > slowLogAge || slices.Contains(notData, command) {
			continue
		}
		i := slices.IndexFunc(all, func(s slow) bool { return s.command == command })
		if i < 0 {
			i, all = len(all), append(all, slow{command: command})
		}
		if all[i].times++; took >= all[i].worst {
			if all[i].worst = took; len(args) > 1 && hintFor(command) != generalHint {
				all[i].key = " on " + fault.Quote(args[1].Text)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b slow) int { return cmp.Compare(b.worst, a.worst) })
	all = all[:min(len(all), slowestShown)]
	for _, s := range all {
		n.find(Warning, "slow-command", hintFor(s.command), "%s is in the slow log %s, and took up to %v%s", strings.ToUpper(s.command), english.Plural(s.times, "time", ""), s.worst, s.key)
	}
	for _, cost := range n.costs() {
		mean := time.Duration(cost.Seconds / float64(cost.Calls) * float64(time.Second))
		if cost.Calls >= leastCalls && mean > slowMean && hintFor(cost.Command) != generalHint &&
			!slices.ContainsFunc(all, func(s slow) bool { return s.command == cost.Command }) {
			n.find(Warning, "slow-command", hintFor(cost.Command), "%s takes %v on average, over %d calls", strings.ToUpper(cost.Command), mean.Round(time.Microsecond), cost.Calls)
		}
	}
}
