// Package doctor looks a fleet over for what would hurt a load or its readers. It only reads.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"shardload/internal/fleet"
	"shardload/internal/resp"
)

const answerTimeout = 10 * time.Second

// Severity says how soon a finding needs attention.
type Severity string

// The severities.
const (
	Problem Severity = "problem" // data or readers are at risk
	Warning Severity = "warning" // memory or time is wasted
)

// Finding is one fault of one server.
type Finding struct {
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	Server   string   `json:"server"`
	Found    string   `json:"found"`
	Fix      string   `json:"fix"`
}

// StopsLoads reports whether the finding is a shard without a master.
func (f Finding) StopsLoads() bool { return f.Check == "master-down" || f.Check == "master-is-replica" }

// Server is a line of the overview.
type Server struct {
	Shard       string `json:"shard"`
	Addr        string `json:"address"`
	Role        string `json:"role"` // that it should have: master or replica
	Up          bool   `json:"up"`
	Version     string `json:"version"`
	Keys        int64  `json:"keys"`
	UsedMemory  int64  `json:"used_memory"`
	MaxMemory   int64  `json:"maxmemory"`
	Persistence string `json:"persistence"`
	Lag         int64  `json:"lag_bytes"`
}

// Report is all that was found.
type Report struct {
	Topology  string    `json:"topology"`
	Servers   []Server  `json:"servers"`
	Costliest []Cost    `json:"costliest_commands"`
	Findings  []Finding `json:"findings"`
	Unchecked []string  `json:"unchecked"`
}

// node is what one server has said. One goroutine fills it.
type node struct {
	addr   string
	err    error
	info   fleet.Info
	config map[string]string // by the names of Redis 7; empty if hidden
	slow   []resp.Reply
	lag    int64

	findings  []Finding
	unchecked []string
}

type shard struct {
	name     string
	master   *node
	replicas []*node
}

func (s shard) nodes() []*node { return append([]*node{s.master}, s.replicas...) }

// Examine asks all servers at once, and looks at up to sample keys on each master.
func Examine(ctx context.Context, servers *fleet.Fleet, sample int) (*Report, error) {
	var shards []shard
	var asking sync.WaitGroup
	begin := func(addr string, sample int) *node {
		n := &node{addr: addr}
		asking.Go(func() { n.err = n.ask(ctx, servers, sample) })
		return n
	}
	for _, listed := range servers.Layout().Shards {
		s := shard{name: listed.Name, master: begin(listed.Master, sample)}
		for _, addr := range listed.Replicas {
			s.replicas = append(s.replicas, begin(addr, 0))
		}
		shards = append(shards, s)
	}
	asking.Wait()
	r := &Report{Topology: servers.Kind().String(), Findings: []Finding{}, Unchecked: []string{}}
	checkSkew(shards)
	var all []*node
	for _, s := range shards {
		s.checkReplication(servers.Kind())
		for _, n := range s.nodes() {
			n.checkSettings()
			n.checkSlowLog()
			r.add(s, n)
			all = append(all, n)
		}
	}
	r.Costliest = costliest(all)
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return r, ctx.Err()
}

func (n *node) ask(ctx context.Context, servers *fleet.Fleet, sample int) error {
	if proxy, err := servers.Proxy(ctx, n.addr); err != nil || proxy {
		if proxy {
			n.cannotCheck("anything behind a twemproxy (list its servers in --shards)")
		}
		return err
	}
	conn, err := servers.Dial(ctx, n.addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	do := func(commands ...[]string) ([]resp.Reply, error) {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		return conn.Do(ctx, commands...)
	}
	// From Redis 7.2, NO-TOUCH keeps the keys that are looked at as old as they were.
	replies, err := do([]string{"INFO", "all"}, []string{"CONFIG", "GET", "*"}, []string{"SLOWLOG", "GET", "256"}, []string{"CLIENT", "NO-TOUCH", "on"})
	if err != nil {
		return fmt.Errorf("%s did not answer: %w", n.addr, err)
	}
	for i, what := range []string{"memory and replication (INFO", "settings (CONFIG", "slow commands (SLOWLOG"} {
		if replies[i].Err.Code() == "NOAUTH" {
			return fmt.Errorf("%s needs a password, in the URL or in --password-file", n.addr)
		} else if replies[i].Err != "" {
			n.cannotCheck(what + " is not allowed)")
		}
	}
	n.info, n.config, n.slow = fleet.ParseInfo(replies[0].Text), map[string]string{}, replies[2].Array
	for pair := range slices.Chunk(replies[1].Array, 2) {
		n.config[strings.Replace(pair[0].Text, "ziplist", "listpack", 1)] = pair[len(pair)-1].Text
	}
	if sample > 0 && n.info.Role != "slave" {
		if err := n.checkData(do, sample); err != nil {
			n.cannotCheck(fmt.Sprintf("the keys (%v)", err))
		}
	}
	return nil
}

func (n *node) cannotCheck(what string) { n.unchecked = append(n.unchecked, n.addr+": "+what) }

func (n *node) find(severity Severity, check, fix, format string, args ...any) {
	n.findings = append(n.findings, Finding{check, severity, n.addr, fmt.Sprintf(format, args...), fix})
}

func (n *node) version() string { return cmp.Or(n.info.Fields["valkey_version"], n.info.Version) }

// persistence is "aof", "rdb", "none", or "" if that is not known.
func (n *node) persistence() string {
	switch save, known := n.config["save"]; {
	case n.info.Number("aof_enabled") == 1:
		return "aof"
	case save != "":
		return "rdb"
	case known:
		return "none"
	}
	return ""
}

func (r *Report) add(s shard, n *node) {
	server := Server{
		Shard: s.name, Addr: n.addr, Role: "replica", Up: n.err == nil, Version: n.version(),
		Keys: n.info.Keys(), UsedMemory: n.info.UsedMemory, MaxMemory: n.info.MaxMemory, Persistence: n.persistence(), Lag: n.lag,
	}
	if n == s.master {
		server.Role = "master"
	}
	r.Servers, r.Findings, r.Unchecked = append(r.Servers, server), append(r.Findings, n.findings...), append(r.Unchecked, n.unchecked...)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
