package capacity

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"shardload/internal/fleet"
	"shardload/internal/redistest"
	"shardload/internal/value"
)

// The server builds each shape with plain commands, and its used_memory is the judge.
func TestCompatEstimatesAreNearUsedMemory(t *testing.T) {
	server := redistest.Start(t, "slowlog-log-slower-than -1")
	servers, err := fleet.Open(t.Context(), fleet.Options{Redis: server.Addr})
	if err != nil {
		t.Fatal(err)
	}
	defer servers.Close()
	for _, shape := range []struct {
		t                    value.Type
		keys, entries, width int // a width of 0 gives integers
		expires              bool
	}{
		{value.String, 48000, 1, 0, false}, {value.String, 48000, 1, 8, false}, {value.String, 12000, 1, 30, true},
		{value.String, 3000, 1, 300, false}, {value.String, 100, 1, 50000, false},
		{value.Hash, 3000, 10, 8, false}, {value.Hash, 3000, 10, 0, true}, {value.Hash, 1500, 6, 100, false}, {value.Hash, 5, 6000, 10, false},
		{value.Set, 1500, 30, 0, false}, {value.Set, 1500, 12, 10, false}, {value.Set, 5, 6000, 12, false},
		{value.ZSet, 1500, 20, 10, false}, {value.ZSet, 5, 6000, 12, false},
		{value.List, 3000, 10, 10, false}, {value.List, 10, 6000, 20, false},
	} {
		master := &Survey(t.Context(), servers, servers.Layout(), shape.t)[0]
		if err := master.LearnLimits(t.Context(), servers, false); err != nil || master.Err != nil {
			t.Fatal(err, master.Err)
		}
		v, args := value.Value{Len: shape.entries}, []any{}
		for i := range shape.entries {
			element := strconv.Itoa(100000 + i)
			if shape.width > 0 {
				element = strings.Repeat("x", shape.width-len(element)) + element
			}
			stored, sent := []string{element}, []any{element}
			switch shape.t {
			case value.Hash:
				stored, sent = []string{fmt.Sprint("f", i), element}, []any{fmt.Sprint("f", i), element}
			case value.ZSet:
				stored, sent = []string{element, fmt.Sprint(i, ".5")}, []any{fmt.Sprint(i, ".5"), element}
			}
			for _, text := range stored {
				v.Body = value.AppendElement(v.Body, []byte(text))
			}
			args = append(args, sent...)
		}
		const fill = `for i = 1, ARGV[1] do
			local key = 'user:' .. (1000000 + i)
			for at = 4, #ARGV, 1000 do redis.call(ARGV[2], key, unpack(ARGV, at, math.min(at + 999, #ARGV))) end
			if ARGV[3] == '1' then redis.call('EXPIRE', key, 3600) end
		end`
		command := []string{"SET", "HSET", "SADD", "ZADD", "RPUSH"}[shape.t]
		server.Do(append([]any{"EVAL", fill, 0, shape.keys, command, shape.expires}, args...)...)
		server.Do("DEBUG", "RELOAD")           // leaves no table half grown
		redistest.Eventually(t, func() error { // Valkey frees the old copy on another thread
			if pending := server.Info("lazyfree_pending_objects"); pending != "0" {
				return fmt.Errorf("%s objects are still to be freed", pending)
			}
			return nil
		})
		server.Do("CLIENT", "KILL", "SKIPME", "no", "TYPE", "normal")
		full := server.InfoNumber("used_memory")
		server.Do("FLUSHALL", "SYNC")
		actual := (full - server.InfoNumber("used_memory")) / float64(shape.keys)

		v.Key = []byte("user:1000001")
		estimate := master.Model.Bytes(master.Model.Outline(v, shape.expires))
		t.Logf("%+v: %.0f of %.0f: %.2f", shape, estimate, actual, estimate/actual)
		if estimate < 0.75*actual || estimate > 1.25*actual {
			t.Errorf("%+v: estimated %.0f bytes a key, and the server took %.0f", shape, estimate, actual)
		}
	}
}
