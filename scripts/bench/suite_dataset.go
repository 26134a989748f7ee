package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

const (
	mostPackedShare = 0.4 // of the memory of flat keys
	longestRetiring = 10 * time.Millisecond
)

func init() {
	register("dataset/packed", func(b *bench) measurement {
		shape := workload.Strings.Times(b.scale)
		return comparison{
			Must: 3, Aim: 6,
			peerName:    "redis-cli --pipe, flat",
			peer:        pipeOf(b.cached(shape.String()+".resp", shape.WriteRESP)),
			ours:        loadOf(b.cached(shape.String()+".tsv", shape.WriteTSV), "--dataset", "ctr", "--layout", "packed"),
			fingerprint: stringsInAnyLayout,
		}
	})
	register("dataset/memory", func(b *bench) measurement {
		keys := workload.Strings.Times(b.scale).Keys
		return packedMemory(b.cached(fmt.Sprintf("short-strings-%d.tsv", keys), func(w io.Writer) (err error) {
			for i := 0; i < keys && err == nil; i++ {
				_, err = fmt.Fprintf(w, "user:%07d\t0.%06d\n", i, i*7919%1_000_000)
			}
			return err
		}))
	})
	for _, shape := range []workload.Shape{workload.Strings, workload.ZSets} {
		register("dataset/retire-"+shape.Type, func(b *bench) measurement {
			shape := shape.Times(b.scale)
			return retiring{shape.Type, b.cached(shape.String()+".tsv", shape.WriteTSV)}
		})
	}
}

// sumOfStrings adds up a hash of each key and value, whether they are a string or a field.
const sumOfStrings = `
local keys, sum = 0, 0
local function add(key, value)
	keys, sum = keys + 1, (sum + tonumber(redis.sha1hex(key .. '=' .. value):sub(1, 8), 16)) % 2^48
end
local page = redis.call('SCAN', ARGV[1], 'COUNT', 1000)
for _, key in ipairs(page[2]) do
	if key:sub(1, 4) == 'ctr@' then
		local fields = redis.call('HGETALL', key)
		for i = 1, #fields, 2 do add(fields[i], fields[i + 1]) end
	elseif key:sub(1, 10) ~= 'shardload:' then
		add(key, redis.call('GET', key))
	end
end
return {page[1], keys, sum}`

func stringsInAnyLayout(_ *bench, on servers) string {
	var keys, sum int64
	for cursor := any("0"); ; {
		page := on[0].Do("EVAL", sumOfStrings, 0, cursor).([]any)
		if cursor, keys, sum = page[0], keys+page[1].(int64), (sum+page[2].(int64))%(1<<48); cursor == "0" {
			return fmt.Sprintf("%d keys with sum %x", keys, sum)
		}
	}
}

// packedMemory is a file of 12-byte keys with 8-byte values.
type packedMemory string

func (path packedMemory) measure(b *bench) result {
	r := result{Figures: map[string]float64{}}
	bytesPerKey := func(flags ...string) (bytes float64) {
		b.within(func(b *bench) {
			on := standalone(b)
			before := on[0].InfoNumber("used_memory")
			r.Ours = []sample{sampleOf(b, on, loadOf(string(path), flags...))}
			bytes = (on[0].InfoNumber("used_memory") - before) / float64(workload.Strings.Times(b.scale).Keys)
		})
		return bytes
	}
	version := []string{"--dataset", "features", "--dataset-version", "123"} // a prefix of 13 bytes
	r.Figures["in_place_bytes_per_key"] = bytesPerKey()
	flat, packed := bytesPerKey(version...), bytesPerKey(append(version, "--layout", "packed")...)
	r.Figures["flat_bytes_per_key"], r.Figures["packed_bytes_per_key"], r.Figures["packed_share"] = flat, packed, packed/flat
	if b.scale >= 1 && packed > mostPackedShare*flat {
		b.Fatalf("a packed key takes %.1f bytes and a flat one %.1f, which is more than %.0f%%", packed, flat, 100*mostPackedShare)
	}
	return r
}

// retiring removes one version beside another, and looks for long commands.
type retiring struct{ kind, path string }

func (c retiring) measure(b *bench) result {
	on := standalone(b)
	load := loadOf(c.path, "--dataset", "ctr", "--type", c.kind)
	load(b, on)
	load(b, on)
	on[0].Do("CONFIG", "SET", "slowlog-log-slower-than", 1000)
	on[0].Do("CONFIG", "SET", "slowlog-max-len", 100_000)
	on[0].Do("SLOWLOG", "RESET")
	before := on[0].Do("DBSIZE").(int64)
	s := sampleOf(b, on, func(b *bench, on servers) rig.Usage {
		return b.Run(nil, b.binary("loader"), strings.Fields("retire --dataset ctr --keep 0 --grace 0 --redis "+on[0].Addr)...)
	})
	if want := int(before/2 + 1); s.Keys != want {
		b.Fatalf("retiring left %d keys, want %d", s.Keys, want)
	}
	var longest time.Duration
	for _, entry := range on[0].Do("SLOWLOG", "GET", 100_000).([]any) {
		longest = max(longest, time.Duration(entry.([]any)[2].(int64)*1000))
	}
	if longest > longestRetiring {
		b.Fatalf("a command took %v", longest)
	}
	return result{Ours: []sample{s}, Figures: map[string]float64{"longest_command_over_1ms_ms": longest.Seconds() * 1000}}
}
