package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shardload/internal/redistest"
)

type doctorReport struct {
	Topology  string
	Servers   []struct{ Address, Role string }
	Findings  []struct{ Check, Server, Found, Fix string }
	Costliest []struct{ Command string } `json:"costliest_commands"`
	Unchecked []string
}

func askDoctor(t *testing.T, args ...string) (r doctorReport) {
	t.Helper()
	out := run(t, "", "loader", append([]string{"doctor", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(out.stdout), &r); err != nil {
		t.Fatalf("%v: %s", err, out.stderr)
	}
	return r
}

// wantFindings waits until the doctor finds just these, as "check server", and returns their text.
func wantFindings(t *testing.T, file string, want ...string) (text string) {
	t.Helper()
	redistest.Eventually(t, func() error {
		r := askDoctor(t, "--shards", file)
		var got []string
		for _, f := range r.Findings {
			got = append(got, f.Check+" "+f.Server)
		}
		if text = fmt.Sprint(r.Findings); !slices.Equal(got, want) {
			return fmt.Errorf("the findings are %s, want %q", text, want)
		}
		return nil
	})
	return text
}

// startHealthy starts a server from the replica's configuration, and makes it a master if it is given none.
// The slow log is off, since any command may be slow on a busy machine.
func startHealthy(t *testing.T, master *redistest.Server) *redistest.Server {
	conf, _ := filepath.Abs("../scripts/conf/replica.conf")
	s := redistest.Start(t, fmt.Sprintf("include %q", conf), "slowlog-log-slower-than -1")
	if master != nil {
		s.Do("REPLICAOF", "127.0.0.1", master.Port)
		master.AwaitReplica(s)
		return s
	}
	s.Do("REPLICAOF", "NO", "ONE")
	s.Do("CONFIG", "SET", "appendonly", "no")
	s.Do("CONFIG", "SET", "proc-title-template", "{title} no-empty-restart")
	return s
}

func shardsOfPairs(t *testing.T, pairs ...*redistest.Server) string {
	text := "scheme = \"crc32\"\n"
	for pair := range slices.Chunk(pairs, 2) {
		text += fmt.Sprintf("[[shard]]\nname = \"s%d\"\nmaster = %q\nreplicas = %q\n", pair[0].Port, pair[0].Addr, redistest.Addrs(pair[1:]))
	}
	return saveAs(t, filepath.Join(t.TempDir(), "fleet.toml"), text)
}

func TestCompatDoctorFindsEachSetting(t *testing.T) {
	t.Parallel()
	master := startHealthy(t, nil)
	replica := startHealthy(t, master)
	file := shardsOfPairs(t, master, replica)
	wantFindings(t, file)
	for _, c := range []struct {
		server               *redistest.Server
		setting, text, check string
	}{
		{master, "maxmemory", "0", "maxmemory-unset"},
		{master, "maxmemory-policy", "volatile-lru", "evicts"},
		{replica, "lazyfree-lazy-server-del", "no", "lazyfree-off"},
		{master, "client-output-buffer-limit", "replica 256mb 64mb 60", "replica-buffer-small"},
		{master, "repl-backlog-size", "1mb", "backlog-small"},
		{master, "save", "3600 1", "master-persists"},
		{master, "appendonly", "yes", "master-persists"},
		{master, "proc-title-template", "{title} {listen-addr}", "empty-restart"},
		{replica, "appendonly", "no", "replica-no-aof"},
	} {
		before := c.server.Client.ConfigGet(t.Context(), c.setting).Val()[c.setting]
		c.server.Do("CONFIG", "SET", c.setting, c.text)
		wantFindings(t, file, c.check+" "+c.server.Addr)
		c.server.Do("CONFIG", "SET", c.setting, before)
	}
	run(t, "", "loader", "doctor", "--strict", "--shards", file).wantStatus(t, 0)
	wantFindings(t, shardsOfPairs(t, master), "replica-missing "+master.Addr)

	replica.Do("CLIENT", "PAUSE", 60000, "WRITE") // it answers, but applies nothing
	master.Do("SETRANGE", "k", 0, strings.Repeat("x", 17<<20))
	wantFindings(t, file, "replica-lagging "+replica.Addr)
	replica.Do("CLIENT", "UNPAUSE")
	replica.Do("REPLICAOF", "127.0.0.1", redistest.FreePort(t))
	wantSaid(t, wantFindings(t, file, "replica-missing "+replica.Addr), "link")
	replica.Kill()
	wantSaid(t, wantFindings(t, file, "replica-missing "+replica.Addr), "cannot connect")
	run(t, "", "loader", "doctor", "--strict", "--shards", file).wantStatus(t, 1)
	master.Kill()
	wantSaid(t, run(t, "", "loader", "doctor", "--shards", file).wantStatus(t, 1).stdout, "PROBLEM master-down", "fix: ")
}

func TestCompatDoctorFindsEachFaultOfTheData(t *testing.T) {
	t.Parallel()
	master, other := startHealthy(t, nil), startHealthy(t, nil)
	replica := startHealthy(t, master)
	file, on := shardsOfPairs(t, master, replica), " "+master.Addr
	fill := func(keys, entries int, call string) {
		master.Do("FLUSHALL")
		master.Do("EVAL", "for k = 1, ARGV[1] do for i = 1, ARGV[2] do redis.call("+call+") end end", 0, keys, entries)
	}
	fill(20, 3, "'HSET', 'h' .. k, i, string.rep('x', 300)")
	wantSaid(t, wantFindings(t, file, "listpack-limits"+on), "CONFIG SET hash-max-listpack-value 512")
	fill(20, 300, "'ZADD', 'z' .. k, i, i")
	wantSaid(t, wantFindings(t, file, "listpack-limits"+on), "CONFIG SET zset-max-listpack-entries 512")
	fill(20, 3, "'HSET', 'h' .. k, i, string.rep('x', 3000)") // no limit should be that high
	wantFindings(t, file)
	fill(1, 10000, "'RPUSH', 'feed', i")
	wantFindings(t, file)
	master.Do("RPUSH", "feed", "last")
	wantSaid(t, wantFindings(t, file, "large-collection"+on), `"feed" with 10,001`)

	master.Do("CONFIG", "SET", "slowlog-log-slower-than", 0)
	master.Do("LREM", "feed", 1, "last")
	master.Do("CONFIG", "SET", "slowlog-log-slower-than", -1)
	changes := master.Info("rdb_changes_since_last_save")
	wantSaid(t, wantFindings(t, file, "slow-command"+on), "LREM", `on "feed"`, "negative count")
	if r := askDoctor(t, "--shards", file); !strings.Contains(fmt.Sprint(r.Costliest), "eval") || master.Info("rdb_changes_since_last_save") != changes {
		t.Errorf("the costliest are %v, or the doctor wrote", r.Costliest)
	}
	master.Do("SLOWLOG", "RESET")

	fill(2000, 1, "'SET', k, i")
	wantFindings(t, shardsOfPairs(t, master, replica, other), "replica-missing "+other.Addr, "skew"+on)

	other.Do("DEBUG", "POPULATE", 80000, "key", 1000)
	other.Do("EVAL", "for i = 0, 79999 do if i % 4 > 0 then redis.call('DEL', 'key:' .. i) end end", 0)
	wantFindings(t, shardsOfPairs(t, other), "replica-missing "+other.Addr, "fragmentation "+other.Addr)
}

func TestDoctorSaysWhatItMayNotSee(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "user default on nopass ~* &* +@all -config -slowlog -scan")
	r := askDoctor(t, "--redis", server.Addr)
	wantSaid(t, fmt.Sprint(r.Unchecked), "CONFIG", "SLOWLOG", "SCAN")
	wantSaid(t, fmt.Sprint(r.Findings), "maxmemory-unset")
}
