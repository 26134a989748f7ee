package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"shardload/internal/redistest"
	"shardload/internal/value"
)

func settingsOf(t *testing.T, options Options) Settings {
	t.Helper()
	f := open(t, options)
	settings, err := f.Settings(t.Context(), dial(t, f, f.Layout().Shards[0].Master))
	check(t, err)
	return settings
}

func TestCompatSettings(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "lazyfree-lazy-server-del no")
	options := Options{Redis: server.Addr}
	defaults := Settings{Limits: value.DefaultLimits(), ReplicaBufferLimit: 64 << 20, MaxBulk: 512 << 20}
	want := defaults
	listpackSets := server.Info("redis_version") >= "7.2"
	if !listpackSets {
		want.Limits.SetEntries, want.Limits.SetValue = 0, 0
	}
	equal(t, settingsOf(t, options), want)

	want = Settings{value.Limits{HashEntries: 1, HashValue: 2, IntSetEntries: 5, ZSetEntries: 6, ZSetValue: 7, ListSize: -4}, 8 << 20, true, 2 << 20, false}
	for name, setting := range map[string]any{
		"hash-max-ziplist-entries": 1, "hash-max-ziplist-value": 2, "set-max-intset-entries": 5,
		"zset-max-ziplist-entries": 6, "zset-max-ziplist-value": 7, "list-max-ziplist-size": -4,
		"lazyfree-lazy-server-del": "yes", "proto-max-bulk-len": "2mb",
	} {
		server.Do("CONFIG", "SET", name, setting)
	}
	if listpackSets {
		server.Do("CONFIG", "SET", "set-max-listpack-entries", 3, "set-max-listpack-value", 4)
		want.Limits.SetEntries, want.Limits.SetValue = 3, 4
	}
	for limits, lower := range map[string]int64{"8mb 0 0": 8 << 20, "0 2mb 9": 2 << 20, "1mb 4mb 9": 1 << 20, "0 0 0": 0} {
		server.Do("CONFIG", "SET", "client-output-buffer-limit", "replica "+limits)
		want.ReplicaBufferLimit = lower
		equal(t, settingsOf(t, options), want)
	}

	options.Overrides = Overrides{HashEntries: new(0), ListSize: new(9)}
	want.Limits.HashEntries, want.Limits.ListSize = 0, 9
	equal(t, settingsOf(t, options).Limits, want.Limits)

	server.Do("ACL", "SETUSER", "default", "-config")
	defaults.Limits.HashEntries, defaults.Limits.ListSize, defaults.Hidden = 0, 9, true
	equal(t, settingsOf(t, options), defaults)
	options.Redis = redistest.Start(t, `rename-command CONFIG ""`).Addr
	equal(t, settingsOf(t, options), defaults)
}

func TestCompatInfo(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t, "maxmemory 500mb", "maxmemory-policy allkeys-lru", "repl-ping-replica-period 3600")
	replica := master.StartReplica()
	read := func(server *redistest.Server) Info { return ParseInfo(server.Do("INFO").(string)) }
	replica.Pause()
	master.Do("SET", "big", strings.Repeat("x", 30<<20)) // more than sockets and the backlog hold
	var info Info
	// Redis 6.2 adds up its clients' buffers on a timer.
	redistest.Eventually(t, func() error {
		info = read(master)
		if len(info.RunID) != 40 || len(info.ReplID) != 40 || !strings.Contains(info.Version, ".") || info.SystemMemory == 0 ||
			info.Offset < 30<<20 || info.UsedMemory < 30<<20 || info.ReplicaBuffers < 10<<20 || info.Fields["loading"] != "0" ||
			info.NotCountedForEvict == 0 {
			return fmt.Errorf("implausible: %+v", info)
		}
		return nil
	})
	equal(t, []any{info.Role, info.Policy, info.MaxMemory, info.Offset2, info.Loading}, []any{"master", "allkeys-lru", int64(500 << 20), int64(-1), false})

	replica.Resume()
	redistest.Eventually(t, func() error {
		if got := read(master).Replicas; !slices.Equal(got, []Replica{{replica.Addr, true, info.Offset}}) {
			return fmt.Errorf("the replicas are %v", got)
		}
		return nil
	})
	replica.Do("REPLICAOF", "NO", "ONE")
	promoted := read(replica)
	equal(t, []any{promoted.ReplID2, promoted.Offset2}, []any{info.ReplID, info.Offset + 1})
	master.Do("CONFIG", "SET", "maxmemory", "20mb")
	equal(t, read(master).EvictedKeys, 1)
}
