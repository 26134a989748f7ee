package redistest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// A Value is what a key holds. Only the field for its type is set.
type Value struct {
	Type   string // string, hash, set, zset or list
	String string
	Hash   map[string]string
	Set    []string // sorted
	ZSet   []Scored // in the server's order: by score, then member
	List   []string
	TTL    time.Duration // time left, 0 if the key does not expire
}

// Scored is a member of a zset.
type Scored struct {
	Member string
	Score  float64
}

// Data maps keys to their values.
type Data map[string]Value

// WithoutTTL is a copy in which every TTL is 0, since no two readings of one agree.
func (d Data) WithoutTTL() Data {
	out := make(Data, len(d))
	for key, value := range d {
		value.TTL = 0
		out[key] = value
	}
	return out
}

// Snapshot reads all of database 0 from servers at rest. A key that is on two of them is a failure.
func Snapshot(t T, servers ...*Server) Data {
	t.Helper()
	all := Data{}
	for _, s := range servers {
		for key, value := range SnapshotOf(t, s.Client) {
			if _, twice := all[key]; twice {
				t.Fatalf("redistest: key %q is on %s and on another server", key, s.Addr)
			}
			all[key] = value
		}
	}
	return all
}

// Snapshot reads all keys of the current masters. No slot may be half migrated.
func (c *Cluster) Snapshot() Data {
	c.t.Helper()
	return Snapshot(c.t, c.CurrentMasters()...)
}

// SnapshotOf reads all that a client sees, such as another database.
func SnapshotOf(t T, client *redis.Client) Data {
	t.Helper()
	keys, err := client.Keys(ctx, "*").Result()
	must(t, err)
	data := make(Data, len(keys))
	for chunk := range slices.Chunk(keys, 1000) {
		values, err := readValues(client, chunk)
		must(t, err)
		maps.Copy(data, values)
	}
	return data
}

func readValues(client *redis.Client, keys []string) (Data, error) {
	pipe := client.Pipeline()
	types := make([]*redis.StatusCmd, len(keys))
	ttls := make([]*redis.DurationCmd, len(keys))
	for i, key := range keys {
		types[i], ttls[i] = pipe.Type(ctx, key), pipe.PTTL(ctx, key)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	contents := make([]redis.Cmder, len(keys))
	for i, key := range keys {
		switch kind := types[i].Val(); kind {
		case "string":
			contents[i] = pipe.Get(ctx, key)
		case "hash":
			contents[i] = pipe.HGetAll(ctx, key)
		case "set":
			contents[i] = pipe.SMembers(ctx, key)
		case "zset":
			contents[i] = pipe.ZRangeWithScores(ctx, key, 0, -1)
		case "list":
			contents[i] = pipe.LRange(ctx, key, 0, -1)
		case "none": // expired since KEYS
		default:
			return nil, fmt.Errorf("key %q is a %s, which a snapshot cannot hold", key, kind)
		}
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	data := make(Data, len(keys))
	for i, key := range keys {
		if contents[i] != nil && contents[i].Err() == nil {
			data[key] = newValue(types[i].Val(), contents[i], ttls[i].Val())
		}
	}
	return data, nil
}

func newValue(kind string, contents redis.Cmder, ttl time.Duration) Value {
	value := Value{Type: kind, TTL: max(ttl, 0)}
	switch reply := contents.(type) {
	case *redis.StringCmd:
		value.String = reply.Val()
	case *redis.MapStringStringCmd:
		value.Hash = reply.Val()
	case *redis.ZSliceCmd:
		for _, z := range reply.Val() {
			value.ZSet = append(value.ZSet, Scored{Member: z.Member.(string), Score: z.Score})
		}
	case *redis.StringSliceCmd:
		if kind == "set" {
			value.Set = slices.Sorted(slices.Values(reply.Val()))
		} else {
			value.List = reply.Val()
		}
	}
	return value
}
