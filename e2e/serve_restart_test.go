package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
)

// keepsDumps makes a server restart from the last SAVE, and take no other dump during a test.
const keepsDumps = "save 86400 1000000"

// awaitValue waits until key has a value. On the way it may be an error or earlier, and never anything else.
func awaitValue(t *testing.T, client *redis.Client, key, earlier, want string) {
	t.Helper()
	redistest.Eventually(t, func() error {
		got, err := client.Get(t.Context(), key).Result()
		switch {
		case errors.Is(err, redis.Nil) || err == nil && got != earlier && got != want:
			t.Fatalf("%s is %q, %v; want %s", key, got, err, want)
		case got != want:
			return fmt.Errorf("%s is %q, %v", key, got, err)
		}
		return nil
	})
}

func TestCompatServeRefusesAnOldDumpUntilAPublish(t *testing.T) {
	t.Parallel()
	for shard, name := range []string{"with the pointer", "without it"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			masters := []*redistest.Server{redistest.Start(t, keepsDumps), redistest.Start(t, keepsDumps)}
			master, key := masters[shard], fmt.Sprint("u", shard)
			replica, listed := master.StartReplica(), redistest.Addrs(masters)
			listed[shard] = replicatedShard(master, replica)
			d := datasetOn(t, "--shards", shardsFileOf(t, `scheme = "mod"`, listed...))
			d.publishSteady("a")
			master.Do("SAVE")
			d.publishSteady("b", "--keep", "0") // so the dump has just as many keys
			e := d.serve("--read-timeout", "0.2")
			client := clientOf(t, redis.Options{Addr: e.addr, ReadTimeout: -1})
			awaitValue(t, client, key, "b", "b")

			master.Restart()
			redistest.Eventually(t, func() error {
				got, err := client.Get(t.Context(), key).Result()
				if errors.Is(err, redis.Nil) || err == nil && got != "b" {
					t.Fatalf("after the restart, got %q, %v", got, err)
				}
				if !strings.Contains(fmt.Sprint(err), master.Addr+" lacks") || !strings.Contains(err.Error(), replica.Addr+" lacks") {
					return fmt.Errorf("got %q, %v", got, err)
				}
				return nil
			})
			e.awaitHealth(t, http.StatusServiceUnavailable, "from an old dump")
			d.publishSteady("c")
			awaitValue(t, client, key, "c", "c")
			e.awaitMetric(t, fmt.Sprintf(`healthy_replicas{shard="s%d"} 1`, shard))
		})
	}
}

func TestCompatServeReadsPastAnOldDumpUntilAFailover(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t, keepsDumps)
	replica := master.StartReplica()
	file := shardsFileOf(t, `scheme = "mod"`, replicatedShard(master, replica))
	d := datasetOn(t, "--shards", file)
	d.publishSteady("a")
	master.Do("SAVE")
	d.publishSteady("b")
	e := d.serve("--read-timeout", "1m")
	client := clientOf(t, redis.Options{Addr: e.addr, ReadTimeout: -1})
	e.awaitMetric(t, `healthy_replicas{shard="s0"} 1`)

	replica.Do("CONFIG", "SET", "masterauth", "wrong") // so that it cannot copy the master
	master.Restart()
	redistest.Eventually(t, func() error {
		if clients := fmt.Sprint(master.Do("CLIENT", "LIST")); !strings.Contains(clients, "cmd=info") {
			return fmt.Errorf("the master is not watched:\n%s", clients)
		}
		return nil
	})
	awaitValue(t, client, "u1", "b", "b")

	replica.Do("REPLICAOF", "NO", "ONE")
	if err := os.Rename(shardsFileOf(t, `scheme = "mod"`, replica.Addr), file); err != nil {
		t.Fatal(err)
	}
	redistest.Eventually(t, func() error {
		if awaitValue(t, client, "u1", "b", "b"); !strings.Contains(e.stderr.String(), "is read from its master") {
			return fmt.Errorf("serve has said %s", &e.stderr)
		}
		return nil
	})
	if reads := mgetsOn(master); reads != 0 {
		t.Errorf("the stale master got %d reads", reads)
	}
}

// Masters without replicas have no replication history.
func TestCompatServeTakesBackAMasterThatKeptTheVersion(t *testing.T) {
	t.Parallel()
	masters := []*redistest.Server{redistest.Start(t, keepsDumps), redistest.Start(t, keepsDumps), redistest.Start(t, "appendonly yes", "appendfsync always")}
	d := datasetOn(t, "--shards", shardsFileOf(t, `scheme = "mod"`, redistest.Addrs(masters)...))
	d.publishSteady("a")
	client := clientOf(t, redis.Options{Addr: d.serve("--read-timeout", "1m").addr, ReadTimeout: -1})
	for i, master := range masters {
		master.Do("SAVE")
		master.Restart()
		awaitValue(t, client, fmt.Sprint("u", i), "a", "a")
	}
}

func TestCompatServeWithTheLeastACL(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../docs/serving.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rules, _ := strings.Cut(string(manual), "\n    ~NAME@*")
	rules, _, _ = strings.Cut(strings.ReplaceAll("~NAME@*"+rules, "NAME", "d"), "\n")
	for name, more := range map[string]string{"replica": "", "master": " -info"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			user := "user reader on >pw resetchannels " + rules + more
			master := redistest.Start(t, user)
			servers := map[string]*redistest.Server{"master": master, "replica": master.StartReplica(user)}
			d := datasetOn(t, "--redis", master.Addr)
			d.publishSteady("a")
			e := datasetOn(t, "--redis", "redis://reader:pw@"+master.Addr).serve("--read-timeout", "1m")
			client := clientOf(t, redis.Options{Addr: e.addr, ReadTimeout: -1})
			redistest.Eventually(t, func() error {
				if awaitValue(t, client, "u1", "a", "a"); mgetsOn(servers[name]) == 0 {
					return fmt.Errorf("the %s is not read", name)
				}
				return nil
			})
			d.publishSteady("b", "--layout", "packed", "--keep", "0")
			awaitValue(t, client, "u1", "a", "b")
			if got, err := client.Get(t.Context(), "absent").Result(); !errors.Is(err, redis.Nil) {
				t.Errorf("a missing key gives %q, %v", got, err)
			}
			if refused := fmt.Sprint(servers["replica"].Do("ACL", "LOG")); more == "" && refused != "[]" {
				t.Errorf("the replica refused %s", refused)
			}
		})
	}
}
