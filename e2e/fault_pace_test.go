package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"shardload/internal/redistest"
)

// slowReplica is a master whose replica falls out of an 8 MB buffer unless writers hold back.
func slowReplica(t *testing.T, config ...string) (master, replica *redistest.Server) {
	master = redistest.Start(t, append(config, "client-output-buffer-limit replica 8mb 0 0", "repl-backlog-size 1mb")...)
	link := redistest.NewLink(t, master.Addr)
	replica = master.StartReplicaVia(link)
	link.Throttle(8 << 20)
	return master, replica
}

func TestFaultSlowReplicaIsNotResynced(t *testing.T) {
	t.Parallel()
	const keys = 2400
	value := strings.Repeat("v", 10_000)
	for _, c := range []struct {
		tasks  int
		config []string
	}{{1, nil}, {8, nil}, {4, []string{"rename-command WAIT ''"}}} {
		master, replica := slowReplica(t, c.config...)
		var loads []*fedLoad
		for task := range c.tasks {
			var rows strings.Builder
			for i := task; i < keys; i += c.tasks {
				fmt.Fprintf(&rows, "%d\t%s\n", i, value)
			}
			loads = append(loads, startFed(t, loadPlan{rows: rows.String()}, "--redis", master.Addr))
		}
		for _, l := range loads {
			l.feedTo(1)
		}
		for _, l := range loads {
			l.finish().wantStatus(t, 0)
		}
		if c.config != nil {
			master.AwaitReplica(replica)
		}
		if syncs := master.Info("sync_full") + "+" + master.Info("sync_partial_ok"); syncs != "1+0" || keysOn(replica) != keys {
			t.Fatalf("%+v: %s full and partial syncs, and %d keys on the replica", c, syncs, keysOn(replica))
		}
		master.Kill()
		replica.Kill()
	}

	master, _ := slowReplica(t)
	var commands strings.Builder
	for i := range 3 * keys { // more, so that even a busy machine outruns the link
		fmt.Fprintf(&commands, "*3\r\n$3\r\nSET\r\n$4\r\n%04d\r\n$%d\r\n%s\r\n", i%keys, len(value), value)
	}
	pipe := exec.Command(redistest.CLIPath(t), "-p", fmt.Sprint(master.Port), "--pipe")
	pipe.Stdin = strings.NewReader(commands.String())
	if output, err := pipe.CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	redistest.Eventually(t, func() error {
		if master.Info("sync_full") == "1" {
			return fmt.Errorf("redis-cli --pipe caused no resync, so the link proves nothing")
		}
		return nil
	})
}

// A slow machine can only make this take longer, so the bound is safe.
func TestFaultMaxRateCapsAllTasks(t *testing.T) {
	t.Parallel()
	const tasks, keys, rate = 4, 3000, 2000
	servers := startSeveral(t, 2)
	shards := shardsFileOf(t, `scheme = "mod"`, redistest.Addrs(servers)...)
	var loads []*fedLoad
	for task := range tasks {
		loads = append(loads, startFed(t, planOf("hash", keys), "--shards", shards, "--prefix", fmt.Sprint(task), "--max-rate", fmt.Sprint(rate)))
	}
	loads[0].await("all tasks", func() bool { return writersOn(servers[0]) == tasks && writersOn(servers[1]) == tasks })
	began := time.Now()
	for _, l := range loads {
		l.feedTo(1)
	}
	for _, l := range loads {
		l.finish().wantStatus(t, 0)
	}
	if got := float64(keysOn(servers...)) / time.Since(began).Seconds(); got > 1.15*rate || keysOn(servers...) != tasks*keys {
		t.Errorf("%d keys at %.0f a second", keysOn(servers...), got)
	}
}

// Each turn of the master's event loop is made slow. A writer that did not rest would be served in every one.
func TestFaultSlowMasterGetsRest(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	l, _ := startEndless(t, "--redis", server.Addr, "--max-rate", "2000")
	l.await("keys", func() bool { return keysOn(server) > 0 })
	busy, relieve := context.WithCancel(t.Context())
	defer relieve()
	for range 3 {
		go func() {
			for busy.Err() == nil {
				server.Client.Do(busy, "DEBUG", "SLEEP", 0.04)
			}
		}()
	}
	keys, idleTurns := 0, 0
	l.await("ten turns without a write", func() bool {
		server.Do("DEBUG", "SLEEP", 0.04)
		if now := keysOn(server); now > keys {
			keys, idleTurns = now, 0
		}
		idleTurns++
		return idleTurns > 10
	})
	relieve()
	l.await("writes once the master is quick again", func() bool { return keysOn(server) > keys })
}
