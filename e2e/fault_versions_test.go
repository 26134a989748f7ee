package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"shardload/internal/redistest"
)

func wantAllOnReplica(t *testing.T, master, replica *redistest.Server) {
	t.Helper()
	for _, kind := range planKinds {
		plan := planShape{kind: kind, keys: 50, ttl: true}.plan(rand.New(rand.NewPCG(1, 2)))
		master.Do("FLUSHALL")
		plan.load(t, "--redis", master.Addr).wantStatus(t, 0)
		plan.check(t, redistest.Snapshot(t, replica))
	}
}

// In an upgrade the old master follows the new one, and passes over commands that it does not know.
func TestCompatOlderReplicaGetsEverything(t *testing.T) {
	t.Parallel()
	for _, reachable := range []bool{true, false} {
		old := redistest.StartProgram(t, cmp.Or(os.Getenv("SHARDLOAD_TEST_OLD_SERVER"), redistest.ServerPath(t)))
		master := old.StartReplica()
		master.Do("REPLICAOF", "NO", "ONE")
		if !reachable {
			old.Do("CONFIG", "SET", "replica-announce-port", redistest.FreePort(t))
		}
		old.Do("REPLICAOF", "127.0.0.1", strconv.Itoa(master.Port))
		master.AwaitReplica(old)
		wantAllOnReplica(t, master, old)
		found := fmt.Sprint(askDoctor(t, "--redis", master.Addr).Findings)
		if older := old.Info("redis_version") != master.Info("redis_version"); reachable && strings.Contains(found, "replica-older") != older {
			t.Errorf("the replica is older: %t, but the doctor finds %s", older, found)
		}
		if restored := commandStat(master, "restore", "calls"); restored < 100 {
			t.Errorf("reachable %t: only %d keys went by RESTORE", reachable, restored)
		}
	}
}

func TestFaultReplicaLacksRestore(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	replica := master.StartReplica(`rename-command RESTORE ""`)
	wantAllOnReplica(t, master, replica)
}

func TestFaultReplicaThatLacksRestoreComesLate(t *testing.T) {
	t.Parallel()
	for _, replacesAnother := range []bool{false, true} {
		master, leave := redistest.Start(t), func() {}
		if replacesAnother {
			leave = master.StartReplica().Kill
		}
		l := beginFed(t, planOf("hash", 3000), []*redistest.Server{master}, "--redis", master.Addr)
		leave()
		master.StartReplica(`rename-command RESTORE ""`)
		if r := l.finish().wantStatus(t, 1); !strings.Contains(r.stderr, "came online during the load") {
			t.Errorf("stderr is %q", r.stderr)
		}
	}
}

// A Cluster node in a shards file is like a service that hides its shards: a command must keep to one slot.
func TestCompatOneAddressForManySlots(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, 1, 0)
	file := shardsFileOf(t, `scheme = "crc32"`, c.Addr)
	for _, kind := range []string{"string", "hash", "hash"} {
		plan := planOf(kind, 200)
		plan.load(t, "--shards", file).wantStatus(t, 0)
		plan.check(t, c.Snapshot())
	}
}

// Redis 6.2 words a refusal inside a script in its own way.
func TestCompatScriptedMergeWaitsForItsMaster(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	plan := planShape{kind: "hash", keys: 3000, ttl: true}.plan(rand.New(rand.NewPCG(1, 2)))
	l := beginFed(t, plan, []*redistest.Server{server}, "--redis", server.Addr, "--mode", "merge")
	connections := server.InfoNumber("total_connections_received")
	server.Do("REPLICAOF", "127.0.0.1", redistest.FreePort(t))
	l.feedTo(2.0 / 3)
	l.await("hang-ups or new tries", func() bool {
		return writersOn(server) == 0 || server.InfoNumber("total_connections_received") > connections
	})
	server.Do("REPLICAOF", "NO", "ONE")
	l.finish().wantStatus(t, 0)
	plan.check(t, redistest.Snapshot(t, server))
}
