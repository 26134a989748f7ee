package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
)

// movable is a fleet of one shard with a password.
type movable struct {
	t        *testing.T
	file     string
	master   *redistest.Server
	replicas []*redistest.Server
}

const movePassword = "requirepass s3cret"

func startMovable(t *testing.T, replicas int) *movable {
	m := &movable{t: t, master: redistest.Start(t, movePassword)}
	m.master.Do("DEBUG", "POPULATE", 1000)
	for range replicas {
		m.replicas = append(m.replicas, m.master.StartReplica())
	}
	m.file = saveAs(t, filepath.Join(t.TempDir(), "fleet.toml"), m.text(m.master, m.replicas...))
	return m
}

func (m *movable) text(master *redistest.Server, replicas ...*redistest.Server) string {
	listed := strings.ReplaceAll(fmt.Sprintf("%q", redistest.Addrs(replicas)), " ", ", ")
	return fmt.Sprintf("# ours\nscheme = \"crc32\"\n[[shard]]\nname = \"s0\"\nmaster = \"redis://:s3cret@%s\" # big\nreplicas = %s\n", master.Addr, listed)
}

func (m *movable) args(name string, more ...string) []string {
	return append([]string{name, "--shards", m.file, "--shard", "s0"}, more...)
}

func (m *movable) run(status int, name string, more ...string) string {
	m.t.Helper()
	said := run(m.t, "", "loader", m.args(name, more...)...).wantStatus(m.t, status).stderr
	if strings.Contains(said, "s3cret") {
		m.t.Errorf("the password is in %q", said)
	}
	return said
}

// wantRoles checks the file and the servers against each other.
func (m *movable) wantRoles(master *redistest.Server, replicas ...*redistest.Server) {
	m.t.Helper()
	if got, _ := os.ReadFile(m.file); string(got) != m.text(master, replicas...) || master.Info("role") != "master" {
		m.t.Fatalf("the file is\n%s\nwant\n%s\nand its master is a %s", got, m.text(master, replicas...), master.Info("role"))
	}
	for _, replica := range replicas {
		wantFollowing(m.t, replica, master)
	}
}

func wantFollowing(t *testing.T, replica, master *redistest.Server) {
	t.Helper()
	if port := replica.Info("master_port"); port != fmt.Sprint(master.Port) {
		t.Fatalf("%s follows port %q, want %d", replica.Addr, port, master.Port)
	}
	master.AwaitReplica(replica)
	if !reflect.DeepEqual(replica.Do("DEBUG", "DIGEST"), master.Do("DEBUG", "DIGEST")) {
		t.Fatalf("%s and %s hold different data", replica.Addr, master.Addr)
	}
}

// countOn increments a key on the servers in turn until stop, which tells how often that was acknowledged.
func countOn(t *testing.T, servers ...*redistest.Server) (stop func() int64) {
	var acknowledged int64
	var stopped atomic.Bool
	done := make(chan struct{})
	go func() {
		defer close(done)
		var clients []*redis.Client
		for _, s := range servers {
			clients = append(clients, redis.NewClient(&redis.Options{Addr: s.Addr, Password: "s3cret", MaxRetries: -1, ReadTimeout: time.Minute}))
			defer clients[len(clients)-1].Close()
		}
		for i := 0; !stopped.Load(); time.Sleep(time.Millisecond) {
			if clients[i%len(clients)].Incr(context.Background(), "count").Err() == nil {
				acknowledged++
			} else {
				i++
			}
		}
	}()
	t.Cleanup(func() { stopped.Store(true) })
	return func() int64 {
		stopped.Store(true)
		<-done
		return acknowledged
	}
}

func TestCompatMoveUnderALoad(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int{1, 0} {
		m, target := startMovable(t, replicas), redistest.Start(t, movePassword, "repl-backlog-size 128mb")
		cmd := command("reducer", "--shards", m.file, "--type", "list")
		feed, _ := cmd.StdinPipe()
		load := start(t, cmd)
		var moved atomic.Bool
		keys := make(chan int)
		go func() {
			n := 0
			for after := 0; after < 5; time.Sleep(10 * time.Millisecond) {
				io.WriteString(feed, repeatRows(500, func(i int) string { return fmt.Sprintf("l%d\t%0100d", n+i/5, i) }))
				if n += 100; moved.Load() {
					after++
				}
			}
			feed.Close()
			keys <- n
		}()
		redistest.Eventually(t, func() error { return m.master.Client.LIndex(t.Context(), "l0", 0).Err() })
		m.run(0, "move", "--to", target.Addr)
		moved.Store(true)
		want := <-keys
		load.wait().wantStatus(t, 0)
		m.wantRoles(target, m.replicas...)
		wantFollowing(t, m.master, target)
		const count = "local n = 0 for _, key in ipairs(redis.call('KEYS', 'l*')) do n = n + redis.call('LLEN', key) end return n"
		if got := target.Do("EVAL", count, 0); got != int64(5*want) || target.Info("sync_full") != "0" {
			t.Errorf("%v elements, want %d; full resyncs: %s", got, 5*want, target.Info("sync_full"))
		}
		wantSaid(t, m.run(0, "move", "--to", target.Addr), "already")
	}
}

func TestMoveKilledAtAnyStepRunsAgain(t *testing.T) {
	t.Parallel()
	m := startMovable(t, 1)
	old, target := m.master, redistest.Start(t, movePassword)
	for _, reached := range []func() bool{
		func() bool { return target.Info("role") == "slave" },
		func() bool { return target.Info("master_link_status") == "up" },
		func() bool { return old.Info("role") == "slave" },
	} {
		stop := countOn(t, old)
		move := start(t, command("loader", m.args("move", "--to", target.Addr)...))
		for deadline := time.Now().Add(time.Minute); !reached() && old.Info("role") == "master" && time.Now().Before(deadline); {
		}
		move.cmd.Process.Signal(syscall.SIGKILL)
		move.wait()
		redistest.Eventually(t, func() error {
			if state := old.Info("master_failover_state"); state != "no-failover" || old.Info("role") == target.Info("role") {
				return fmt.Errorf("both are %s, in state %s", old.Info("role"), state)
			}
			return nil
		})
		saveAs(t, m.file, m.text(old, m.replicas...)) // in case the kill came too late
		m.run(0, "move", "--to", target.Addr)
		if want, got := stop(), target.Client.IncrBy(t.Context(), "count", 0).Val(); got != want {
			t.Errorf("%d increments were acknowledged, and %d are there", want, got)
		}
		target.Do("DEL", "count")
		m.wantRoles(target, m.replicas...)
		old.Kill()
		old, target = target, redistest.Start(t, movePassword)
	}
}

func TestMoveThatIsStuckIsCalledOff(t *testing.T) {
	t.Parallel()
	m := startMovable(t, 1)
	// As if a move was killed just as its target died: the master waits for it with writes paused.
	m.master.Do("CONFIG", "SET", "masterauth", "wrong")
	m.master.Do("FAILOVER", "TO", "127.0.0.1", m.replicas[0].Port)
	m.replicas[0].Kill()
	m.run(1, "move", "--to", m.replicas[0].Addr)
	if m.master.Info("role") != "master" || m.master.Do("SET", "k", "v") != "OK" {
		t.Errorf("the master takes no writes")
	}
}

func TestMoveRefusalsAndReplicas(t *testing.T) {
	t.Parallel()
	m, target := startMovable(t, 1), redistest.Start(t, movePassword)
	target.Do("SET", "precious", "1")
	wantSaid(t, m.run(1, "move", "--to", target.Addr), "holds data")
	wantSaid(t, m.run(1, "move", "--replica", "--to", target.Addr), "holds data")
	target.Do("DEL", "precious")
	target.Do("CONFIG", "SET", "maxmemory", 1000)
	wantSaid(t, m.run(1, "move", "--to", target.Addr), "maxmemory")
	target.Do("CONFIG", "SET", "maxmemory", 0)
	wantSaid(t, m.run(1, "move", "--to", redistest.NewLink(t, m.master.Addr).Addr), "in shard s0 already")
	wantSaid(t, m.run(1, "move", "--to", "redis://:other@"+target.Addr), "WRONGPASS")
	wantSaid(t, m.run(2, "move", "--shard", "s9", "--to", target.Addr), `no shard "s9"`)
	wantSaid(t, m.run(2, "move", "--replica", m.master.Addr, "--to", target.Addr), "must name a replica")
	wantSaid(t, m.run(0, "move", "--dry-run", "--to", target.Addr), "nothing was changed")
	wantSaid(t, m.run(1, "promote"), "nothing to promote")
	if m.wantRoles(m.master, m.replicas...); target.Info("role") != "master" {
		t.Fatal("a refused move changed the target")
	}

	for range 2 {
		m.run(0, "move", "--replica", m.replicas[0].Addr, "--to", target.Addr)
		m.wantRoles(m.master, target)
	}
	m.run(0, "move", "--to", target.Addr) // they change places
	m.wantRoles(target, m.master)
}

func TestCompatPromotePicksTheMostAdvanced(t *testing.T) {
	t.Parallel()
	m := startMovable(t, 2)
	behind, ahead := m.replicas[0], m.replicas[1]
	behind.Do("CONFIG", "SET", "masterauth", "wrong")
	behind.Do("CLIENT", "KILL", "TYPE", "master")
	m.master.Do("DEL", "key:1") // so that the number of keys would mislead
	m.master.AwaitReplica(ahead)
	m.master.Kill()
	behind.Do("CONFIG", "SET", "masterauth", "s3cret")
	redistest.Eventually(t, func() error {
		if ahead.Info("master_link_status") == "up" {
			return fmt.Errorf("the link is still up")
		}
		return nil
	})
	m.run(0, "promote")
	if m.wantRoles(ahead, behind); behind.Do("DBSIZE") != int64(999) {
		t.Errorf("the last write is lost")
	}
}

// After a restart the dump gives a replica an offset, and the AOF gives none.
func TestCompatPromotePrefersAnAOFToAnOldDump(t *testing.T) {
	t.Parallel()
	m := startMovable(t, 0)
	dumped, logged := m.master.StartReplica(keepsDumps), m.master.StartReplica("appendonly yes", "appendfsync always")
	saveAs(t, m.file, m.text(m.master, dumped, logged))
	m.master.Do("SET", "early", "1")
	m.master.AwaitReplica(dumped)
	dumped.Do("SAVE")
	m.master.Do("SET", "late", "1")
	m.master.AwaitReplica(logged)
	redistest.Eventually(t, func() error {
		if logged.Info("aof_rewrite_in_progress")+logged.Info("aof_rewrite_scheduled") != "00" {
			return fmt.Errorf("the AOF is not yet written")
		}
		return nil
	})
	m.master.Kill()
	dumped.Restart()
	logged.Restart()
	if dumped.Do("GET", "early") != "1" || dumped.Do("GET", "late") != nil {
		t.Fatal("the replica did not start from its dump")
	}
	m.run(0, "promote")
	if m.wantRoles(logged, dumped); dumped.Do("GET", "late") != "1" {
		t.Errorf("the last write is lost")
	}
}

func TestPromoteRefusesWhileTheMasterMayLive(t *testing.T) {
	t.Parallel()
	m := startMovable(t, 1)
	m.master.Pause()
	wantSaid(t, m.run(1, "promote"), "still has its link")
	m.master.Resume()
	m.wantRoles(m.master, m.replicas...)
}

func TestMoveUnderASlowDatasetLoad(t *testing.T) {
	t.Parallel()
	m, target := startMovable(t, 0), redistest.Start(t, movePassword)
	rows := saveAs(t, filepath.Join(t.TempDir(), "rows"), repeatRows(5000, func(i int) string { return fmt.Sprint(i, "\tv") }))
	load := start(t, command("loader", "load", "--shards", m.file, "--dataset", "d", "--max-rate", "1000", rows))
	redistest.Eventually(t, func() error {
		if m.master.Do("DBSIZE").(int64) < 1100 {
			return fmt.Errorf("the load has not begun")
		}
		return nil
	})
	m.run(0, "move", "--to", target.Addr)
	load.wait().wantStatus(t, 0)
	run(t, "", "loader", "verify", "--shards", m.file, "--dataset", "d", rows).wantStatus(t, 0)
}

func TestMoveOverTLS(t *testing.T) {
	t.Parallel()
	certs := redistest.NewCerts(t)
	old, target := redistest.Start(t, certs.Config()...), redistest.Start(t, certs.Config()...)
	old.Do("SET", "k", "v")
	file := saveAs(t, filepath.Join(t.TempDir(), "fleet.toml"), "scheme = 'mod'\n[[shard]]\nname = 's0'\nmaster = 'rediss://"+old.TLSAddr+"'\n")
	run(t, "", "loader", "move", "--shards", file, "--tls-ca", certs.CA, "--shard", "s0", "--to", target.TLSAddr).wantStatus(t, 0)
	text, _ := os.ReadFile(file)
	if wantSaid(t, string(text), "rediss://"+target.TLSAddr); target.Do("GET", "k") != "v" || old.Info("role") != "slave" {
		t.Errorf("the shard has not moved")
	}
}
