package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"shardload/internal/fleet"
)

const (
	leastWaste     = 32 << 20 // bytes lost to fragmentation, below which the ratio means little
	mostFragmented = 1.5
	leastBuffer    = 256 << 20
	leastBacklog   = 64 << 20
	mostLag        = 16 << 20
	mostSilence    = 5 // seconds; a replica acknowledges every second
	mostSkew       = 1.5
	leastSkewKeys  = 1000
	leastSkewBytes = 32 << 20

	// safeRestart in a process's title is the operator's word that it cannot come back as an empty master.
	safeRestart = "no-empty-restart"
)

func (n *node) checkSettings() {
	info := n.info
	if info.Role == "" {
		return
	}
	if info.MaxMemory == 0 {
		n.find(Problem, "maxmemory-unset", "CONFIG SET maxmemory to about 70% of the machine", "maxmemory is not set, so a load can fill the machine")
	}
	if info.Policy != "noeviction" && info.Policy != "" {
		n.find(Problem, "evicts", "CONFIG SET maxmemory-policy noeviction, unless this is a cache", "the policy %s drops keys when memory is full", info.Policy)
	}
	off := slices.DeleteFunc([]string{"lazyfree-lazy-server-del", "lazyfree-lazy-expire", "lazyfree-lazy-user-del"},
		func(name string) bool { return n.config[name] != "no" })
	if len(off) > 0 {
		n.find(Warning, "lazyfree-off", "CONFIG SET each to yes: "+strings.Join(off, ", "), "lazy freeing is off, so dropping a large value holds up all readers")
	}
	waste, used := info.Number("allocator_frag_bytes"), info.Number("allocator_allocated")
	if waste > leastWaste && float64(waste+used) > mostFragmented*float64(used) {
		n.find(Warning, "fragmentation", `CONFIG SET activedefrag yes, or hand the shard to a fresh server ("loader move")`,
			"%s is lost to fragmentation, beside %s in use", size(waste), size(used))
	}
}

func (s shard) checkReplication(kind fleet.Kind) {
	m := s.master
	switch {
	case m.err != nil:
		m.find(Problem, "master-down", `see to the server, or if it is lost, promote a replica ("loader promote" for --shards)`, "%v", m.err)
	case m.info.Role == "slave":
		m.find(Problem, "master-is-replica", `after a restart run "loader promote"; after a move, fetch the new file or run "loader move" again`,
			"it is listed as the master, but is a replica and takes no writes")
	case m.info.Role == "master":
		s.checkMaster(kind)
	}
	for _, r := range s.replicas {
		s.checkReplica(r)
	}
}

func (s shard) checkMaster(kind fleet.Kind) {
	m := s.master
	if stored := m.persistence(); stored == "aof" || stored == "rdb" {
		m.find(Warning, "master-persists", `once a replica keeps an AOF: CONFIG SET appendonly no, and CONFIG SET save ""`,
			"the master persists (%s), so it forks during a load, which stalls it and can double its memory", stored)
	}
	if len(s.replicas)+len(m.info.Replicas) == 0 {
		m.find(Problem, "replica-missing", "start one from scripts/conf/replica.conf", "the master has no replica")
		return
	}
	if len(s.replicas) == 0 && kind == fleet.Sharded {
		m.find(Problem, "replica-missing", "add it to the shard's replicas", "the master has a replica that the file does not list, so readers do not use it")
	} else if len(s.replicas) == 0 && !slices.ContainsFunc(m.info.Replicas, func(r fleet.Replica) bool { return r.Online }) {
		m.find(Problem, "replica-missing", "wait for its first copy to end, or see its log", "no replica of the master is online")
	}
	if m.persistence() == "none" && !strings.Contains(m.config["proc-title-template"], safeRestart) {
		fix := "make it start as a replica, as scripts/conf/master.conf does"
		if kind == fleet.Cluster || kind == fleet.Sentinel {
			fix = "let nothing restart it before a failover has ended, and say so with " + safeRestart + " in proc-title-template"
		}
		m.find(Problem, "empty-restart", fix, "with nothing on disk, the master would come back from a restart empty, and wipe its replicas")
	}
	if limit := fleet.ReplicaBufferLimit(m.config["client-output-buffer-limit"]); limit > 0 && limit < leastBuffer {
		m.find(Warning, "replica-buffer-small", `CONFIG SET client-output-buffer-limit "replica 1gb 512mb 120"`,
			"a replica that falls %s behind is dropped, and must copy everything again", size(limit))
	}
	if backlog, err := strconv.ParseInt(m.config["repl-backlog-size"], 10, 64); err == nil && backlog < leastBacklog {
		m.find(Warning, "backlog-small", "CONFIG SET repl-backlog-size 128mb",
			"the backlog is %s, so a link that breaks during a load costs a full resync", size(backlog))
	}
}

func (s shard) checkReplica(r *node) {
	const follow = `see its log and masterauth; for --shards, "loader promote" points it at the master`
	m := s.master
	switch {
	case r.err != nil:
		r.find(Problem, "replica-missing", `start it, or replace it ("loader move --replica" for --shards)`, "%v", r.err)
		return
	case r.info.Role == "":
		return
	case r.info.Role == "master":
		r.find(Problem, "replica-missing", "if its data is not needed, make it follow "+m.addr+" with REPLICAOF", "it is listed as a replica, but is a master")
	case !r.info.LinkUp():
		r.find(Problem, "replica-missing", follow, "its link to %s is down, so it serves old data or none", r.info.Upstream())
	case m.info.Role == "master" && r.info.ReplID != m.info.ReplID:
		r.find(Problem, "replica-missing", "make it follow "+m.addr+" with REPLICAOF", "it follows another master, %s", r.info.Upstream())
	case m.info.Role == "master":
		r.lag = max(m.info.Offset-r.info.Offset, 0)
		if silence := m.silenceOf(r); r.lag > mostLag || silence > mostSilence {
			r.find(Problem, "replica-lagging", "look at its disk, processor and network; --max-rate slows a load",
				"it is %s behind, and last confirmed %d s ago", size(r.lag), silence)
		}
	}
	if fleet.ParseRelease(r.version()).Before(fleet.ParseRelease(m.version())) {
		r.find(Warning, "replica-older", "upgrade it", "it runs %s and its master %s, so it passes over newer commands and may fail its next full sync",
			r.version(), m.version())
	}
	if r.info.Number("aof_enabled") == 0 {
		r.find(Problem, "replica-no-aof", "CONFIG SET appendonly yes", "the replica keeps no AOF, so a restart of the whole shard loses data")
	} else if r.info.Fields["aof_last_write_status"] == "err" {
		r.find(Problem, "replica-no-aof", "make room on its disk", "the replica cannot write its AOF")
	}
}

// silenceOf is the seconds since a replica last acknowledged, if the master knows it by our address for it.
func (n *node) silenceOf(r *node) int64 {
	i := slices.IndexFunc(n.info.Replicas, func(known fleet.Replica) bool { return known.Addr == r.addr })
	_, text, _ := strings.Cut(n.info.Fields[fmt.Sprint("slave", i)], ",lag=")
	text, _, _ = strings.Cut(text, ",")
	seconds, _ := strconv.ParseInt(text, 10, 64)
	return seconds
}

// checkSkew compares each master with the mean of the others.
func checkSkew(shards []shard) {
	var masters []*node
	var keys, bytes int64
	data := func(n *node) int64 { return n.info.Number("used_memory_dataset") }
	for _, s := range shards {
		if s.master.info.Role == "master" {
			masters, keys, bytes = append(masters, s.master), keys+s.master.info.Keys(), bytes+data(s.master)
		}
	}
	others := int64(len(masters) - 1)
	exceeds := func(own, all, least int64) bool {
		return others > 0 && own-(all-own)/others > least && float64(own) > mostSkew*float64((all-own)/others)
	}
	for _, m := range masters {
		if own := m.info.Keys(); exceeds(own, keys, leastSkewKeys) || exceeds(data(m), bytes, leastSkewBytes) {
			m.find(Warning, "skew", `look for huge keys, a shared hash tag, or ids that favour one remainder; "loader move" gives a shard a larger server`,
				"it holds %d keys in %s, and the other masters %d in %s on average", own, size(data(m)), (keys-own)/others, size((bytes-data(m))/others))
		}
	}
}
