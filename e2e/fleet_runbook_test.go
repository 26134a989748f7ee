package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
)

// localFleet is one that scripts/local-fleet.sh has started, from the production configurations.
type localFleet struct {
	t     *testing.T
	dir   string
	addrs []string // in the order of starting
	flags []string
}

func startLocalFleet(t *testing.T, servers int, what string) *localFleet {
	f := &localFleet{t: t, dir: likeARelease(t)}
	var ports []string
	for range servers {
		ports = append(ports, fmt.Sprint(redistest.FreePort(t)))
		f.addrs = append(f.addrs, "127.0.0.1:"+ports[len(ports)-1])
	}
	t.Cleanup(func() { f.script("clean") })
	f.flags = strings.Fields(f.script("start "+what+" --port "+strings.Join(ports, ",")).wantStatus(t, 0).stdout)
	return f
}

func (f *localFleet) script(args string) result {
	return inShell(f.t, f.dir, "scripts/local-fleet.sh "+args, "REDIS_SERVER="+redistest.ServerPath(f.t))
}

func (f *localFleet) client(addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, DialerRetries: 1})
	f.t.Cleanup(func() { client.Close() })
	return client
}

func (f *localFleet) await(addr string, phrases ...string) {
	f.t.Helper()
	client := f.client(addr)
	redistest.Eventually(f.t, func() error {
		info, err := client.Info(f.t.Context()).Result()
		for _, phrase := range phrases {
			if !strings.Contains(fmt.Sprint(info, err), phrase) {
				return fmt.Errorf("%s does not say %s: %v", addr, phrase, err)
			}
		}
		return nil
	})
}

func (f *localFleet) loader(args ...string) result {
	f.t.Helper()
	return run(f.t, "", "loader", append(args, f.flags...)...).wantStatus(f.t, 0)
}

// wantHealthy passes over the slow log, since any command may be slow on a busy machine.
func (f *localFleet) wantHealthy(topology string, servers int) {
	f.t.Helper()
	redistest.Eventually(f.t, func() error {
		r := askDoctor(f.t, f.flags...)
		for _, finding := range r.Findings {
			if finding.Check != "slow-command" {
				return fmt.Errorf("the doctor finds %v", r.Findings)
			}
		}
		if r.Topology != topology || len(r.Servers) != servers || len(r.Unchecked) > 0 {
			return fmt.Errorf("the doctor says %+v", r)
		}
		return nil
	})
}

// runbook gives the commands in a section of docs/fleet.md.
func runbook(t *testing.T, heading string) (commands []string) {
	page, _ := os.ReadFile("../docs/fleet.md")
	_, section, _ := strings.Cut(string(page), "\n### "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	if commands = regexp.MustCompile(`(?m)^ {4,}loader .*$`).FindAllString(section, -1); len(commands) < 3 {
		t.Fatalf("the runbook has only %q", commands)
	}
	return commands
}

func TestCompatRunbookAfterLosingEveryServer(t *testing.T) {
	t.Parallel()
	f := startLocalFleet(t, 4, "shards 2")
	f.wantHealthy("sharded", 4)
	rows := saveAs(t, filepath.Join(f.dir, "rows.tsv"), repeatRows(9000, func(i int) string { return fmt.Sprintf("user:%d\tf%d\t%d", i/3, i%3, i) }))
	f.loader("load", "--dataset", "users", "--type", "hash", rows)
	before, _ := os.ReadFile(f.flags[1])
	for _, replica := range []string{f.addrs[1], f.addrs[3]} {
		f.await(replica, "aof_rewrite_in_progress:0", "aof_rewrite_scheduled:0", "aof_buffer_length:0")
	}
	files, _ := filepath.Glob(filepath.Join(f.dir, "local-fleet/*/pid"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err != nil || syscall.Kill(pid, syscall.SIGKILL) != nil {
			t.Fatalf("cannot kill %s", file)
		}
	}
	for _, addr := range f.addrs {
		f.await(addr, "connection refused")
	}

	f.script("restart").wantStatus(t, 0)
	wantSaid(t, run(t, "", "loader", append([]string{"doctor"}, f.flags...)...).wantStatus(t, 1).stdout, "master-is-replica")
	for _, line := range runbook(t, "Every server went down") {
		for shard := range 2 {
			inShell(t, f.dir, line, "FLEET="+f.flags[1], fmt.Sprint("SHARD=s", shard), "MASTER="+f.addrs[2*shard],
				"INPUT="+rows, "JOB_FLAGS=--dataset users --type hash").wantStatus(t, 0)
		}
	}
	f.loader("verify", "--dataset", "users", "--type", "hash", rows)
	f.wantHealthy("sharded", 4)
	if after, _ := os.ReadFile(f.flags[1]); string(after) != string(before) {
		t.Errorf("the file was\n%s\nand is\n%s", before, after)
	}
}

func TestLocalFleetStopsOnlyItsOwn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind             string
		servers, visible int
	}{{"cluster", 6, 6}, {"sentinel", 5, 2}} {
		t.Run(c.kind, func(t *testing.T) {
			t.Parallel()
			f := startLocalFleet(t, c.servers, c.kind)
			f.loader("load", saveAs(t, filepath.Join(f.dir, "rows"), repeatRows(100, func(i int) string { return fmt.Sprint(i, "\tv") })))
			f.wantHealthy(c.kind, c.visible)
			wantSaid(t, f.script("start shards").wantStatus(t, 1).stderr, "not empty")
			f.script("stop").wantStatus(t, 0)
			for _, addr := range f.addrs {
				f.await(addr, "connection refused")
			}

			bystander := redistest.Start(t)
			files, _ := filepath.Glob(filepath.Join(f.dir, "local-fleet/*/pid"))
			saveAs(t, files[0], bystander.Info("process_id")) // as if the number had been used again
			f.script("clean").wantStatus(t, 0)
			wantSaid(t, f.script(fmt.Sprint("start shards 1 --port ", bystander.Port)).wantStatus(t, 1).stderr, "did not start")
			bystander.Do("PING")
		})
	}
}
