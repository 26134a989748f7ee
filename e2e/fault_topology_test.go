package e2e

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
)

func TestTopologySchemes(t *testing.T) {
	t.Parallel()
	servers, numbers := startSeveral(t, 3), map[string]int{}
	plan := planShape{kind: "string", keys: 600, key: func(i int) string {
		key := fmt.Sprintf([]string{"user:%[2]d", "{u%d}:%d", "사용자é:{%d}%d", "a{}{%d}%d"}[i%4], i%37, i)
		numbers[key] = i
		return key
	}}.plan(rand.New(rand.NewPCG(1, 1)))

	type reader func(key string) *redis.StringCmd
	byHand := func(shard func(key string) uint64) reader {
		return func(key string) *redis.StringCmd { return servers[shard(key)%3].Client.Get(t.Context(), key) }
	}
	ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"s0": servers[0].Addr, "s1": servers[1].Addr, "s2": servers[2].Addr}})
	defer ring.Close()
	var backends []redistest.Backend
	var weighted []string
	for i, weight := range []int{1, 5, 2} {
		backends = append(backends, redistest.Backend{Name: fmt.Sprint("s", i), Addr: servers[i].Addr, Weight: weight})
		weighted = append(weighted, fmt.Sprintf("%s\nweight = %d", servers[i].Addr, weight))
	}
	twemproxy := func(settings ...string) reader {
		proxy := redistest.StartTwemproxy(t, backends, settings...)
		return func(key string) *redis.StringCmd { return proxy.Client.Get(t.Context(), key) }
	}
	plain := redistest.Addrs(servers)
	for _, c := range []struct {
		head    string
		entries []string
		get     reader
	}{
		{`scheme = "mod"`, plain, byHand(func(key string) uint64 { return uint64(numbers[key]) })},
		{`scheme = "crc32"`, plain, byHand(func(key string) uint64 { return uint64(crc32.ChecksumIEEE([]byte(key))) })},
		{`scheme = "xxhash"`, plain, byHand(xxhash.Sum64String)},
		{`scheme = "ring"`, plain, func(key string) *redis.StringCmd { return ring.Get(t.Context(), key) }},
		{`scheme = "ketama"`, weighted, twemproxy()},
		{"scheme = \"ketama\"\nhash_tag = \"{}\"", weighted, twemproxy(`hash_tag: "{}"`)},
		{"scheme = \"modula\"\nhash_tag = \"{}\"", weighted, twemproxy("distribution: modula", `hash_tag: "{}"`)},
	} {
		plan.load(t, "--shards", shardsFileOf(t, c.head, c.entries...)).wantStatus(t, 0)
		plan.check(t, redistest.Snapshot(t, servers...))
		for key, want := range plan.want {
			if got, err := c.get(key).Result(); got != want.String {
				t.Fatalf("%s: the reader does not find %q: %v", c.head, key, err)
			}
		}
		flushAll(servers...)
	}
}

func flushAll(servers ...*redistest.Server) {
	for _, server := range servers {
		server.Do("FLUSHALL")
	}
}

// loadEveryKind loads each type twice, so that the second load replaces keys, and returns the last result.
func loadEveryKind(t *testing.T, masters []*redistest.Server, flags ...string) (r result) {
	t.Helper()
	for i, kind := range planKinds {
		flushAll(masters...)
		for round := range 2 {
			shape := planShape{kind: kind, keys: 50, large: 50, ttl: (i+round)%2 == 0, key: func(i int) string { return fmt.Sprint("recs:", i) }}
			if round == 0 {
				shape.keys, shape.large = 2, 0
			}
			plan := shape.plan(rand.New(rand.NewPCG(1, 0)))
			r = plan.load(t, flags...).wantStatus(t, 0)
			plan.check(t, redistest.Snapshot(t, masters...))
		}
	}
	return r
}

func TestTopologyTwemproxy(t *testing.T) {
	t.Parallel()
	servers := startSeveral(t, 2)
	proxy := redistest.StartTwemproxy(t, []redistest.Backend{{Name: "a", Addr: servers[0].Addr}, {Name: "b", Addr: servers[1].Addr}})
	wantUnchecked(t, loadEveryKind(t, servers, "--redis", proxy.Addr), "INFO", "WAIT", "CONFIG", "staging", "Pub/Sub")
}

// wantUnchecked ends the test unless stderr and the receipt name just those checks, once each.
func wantUnchecked(t *testing.T, r result, names ...string) {
	t.Helper()
	unchecked := faultReceiptOf(t, r).Unchecked
	right := len(unchecked) == len(names) && strings.Count(r.stderr, "\n") == len(names)
	for _, name := range names {
		right = right && strings.Count(r.stderr, "("+name) == 1 && strings.Contains(fmt.Sprint(unchecked), "("+name)
	}
	if !right {
		t.Fatalf("want notes of %q, got %q and on stderr:\n%s", names, unchecked, r.stderr)
	}
}

func allowUser(s *redistest.Server, rules string) {
	command := []any{"ACL", "SETUSER", "loader", "reset", "on", ">pw"}
	for rule := range strings.FieldsSeq(rules) {
		command = append(command, rule)
	}
	s.Do(command...)
}

func TestCompatDeniedCommands(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	master.StartReplica()
	for rules, unchecked := range map[string][]string{
		"-@dangerous":                   {"INFO", "CONFIG"},
		"-wait -subscribe -eval":        {"WAIT", "SUBSCRIBE", "Pub/Sub"},
		"-restore -eval -mset":          nil,
		"-restore -multi -exec -rename": {"staging"},
		"resetkeys ~recs:* -client":     {"staging", "Pub/Sub"},
		"-info -config -wait -ping":     {"INFO", "WAIT", "CONFIG"},
	} {
		allowUser(master, "~* &* +@all "+rules)
		r := loadEveryKind(t, []*redistest.Server{master}, "--redis", "redis://loader:pw@"+master.Addr)
		wantUnchecked(t, r, unchecked...)
	}
}

func TestCompatDocumentedACLs(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/reliability.md")
	acls := regexp.MustCompile(`(?m)^    ACL SETUSER loader on >PASSWORD (.*(?:\n        .*)*)`).FindAllSubmatch(page, -1)
	if len(acls) != 2 {
		t.Fatalf("found %d ACLs, want the full one and the least: %v", len(acls), err)
	}
	c := redistest.StartCluster(t, 1, 0)
	single := redistest.Start(t)
	single.StartReplica()
	for i, acl := range acls {
		for _, master := range []*redistest.Server{c.Masters[0], single} {
			master.Do("ACL", "LOG", "RESET")
			allowUser(master, string(acl[1]))
			r := loadEveryKind(t, []*redistest.Server{master}, "--redis", "redis://loader:pw@"+master.Addr)
			if denied := master.Do("ACL", "LOG").([]any); i == 0 && (len(denied) > 0 || r.stderr != "") {
				t.Errorf("the full ACL denied %v\n%s", denied, r.stderr)
			}
		}
	}
}

func TestTopologyMutualTLS(t *testing.T) {
	t.Parallel()
	certs := redistest.NewCerts(t)
	c := redistest.StartCluster(t, 2, 0, certs.Config("tls-auth-clients yes", "tls-cluster yes", "tls-replication yes")...)
	plan, url := planOf("zset", 3000), "rediss://"+c.Masters[0].TLSAddr
	wantOneFailure(t, plan.load(t, "--redis", url), "cannot be trusted", "--tls-ca")
	wantOneFailure(t, plan.load(t, "--redis", url, "--tls-ca", certs.CA), "--tls-cert")
	flags := []string{"--redis", url, "--tls-ca", certs.CA, "--tls-cert", certs.ClientCert, "--tls-key", certs.ClientKey}
	wantOneFailure(t, plan.load(t, slices.Concat(flags, []string{"--tls-server-name", "other.test"})...), "--tls-server-name")
	l := beginFed(t, plan, c.Masters, flags...)
	hangUpOnClients(c.Masters[1])
	l.finish().wantStatus(t, 0)
	plan.check(t, c.Snapshot())
}

func TestTopologyTLS(t *testing.T) {
	t.Parallel()
	certs := redistest.NewCerts(t)
	server, plan := redistest.Start(t, certs.Config()...), planOf("hash", 100)
	wantOneFailure(t, plan.load(t, "--redis", server.TLSAddr, "--retry-for", "1h"), "write rediss://")
	plan.load(t, "--redis", "rediss://"+server.TLSAddr, "--tls-ca", certs.CA).wantStatus(t, 0)
	plan.check(t, redistest.Snapshot(t, server))
}

// Under each way of announcing nodes, a load must follow a slot to another master.
func TestTopologyClusterEndpoints(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, 2, 0)
	plan := planShape{kind: "hash", keys: 3000, key: func(i int) string { return fmt.Sprint("{m}", i) }}.plan(rand.New(rand.NewPCG(1, 1)))
	slot := c.Slot("m")
	for _, endpoint := range [][2]string{{"unknown-endpoint", ""}, {"hostname", ""}, {"hostname", "localhost"}} {
		from := c.Owner(slot)
		to := c.Masters[1-slices.Index(c.Masters, from)]
		for _, node := range c.Masters {
			node.Do("CONFIG", "SET", "cluster-preferred-endpoint-type", endpoint[0], "cluster-announce-hostname", endpoint[1])
			node.Do("CONFIG", "RESETSTAT")
		}
		flushAll(c.Masters...)
		l := beginFed(t, plan, []*redistest.Server{from}, "--redis", c.Addr)
		move := c.BeginMove(slot, to)
		l.feedTo(2.0 / 3)
		l.await("redirects", func() bool { return hasRefused(from, "ASK") })
		move.Finish()
		wantReplay(t, l.finish())
		plan.check(t, c.Snapshot())
	}
}
