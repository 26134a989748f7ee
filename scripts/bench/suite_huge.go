package main

import (
	"fmt"
	"time"

	"shardload/internal/redistest"
	"shardload/scripts/internal/workload"
)

// One huge zset, loaded over its old value, and the slowest command that this causes.
func init() {
	for name, members := range map[string]int{"1m": 1_000_000, "5m": 5_000_000} {
		register("huge/zset-"+name, func(b *bench) measurement {
			shape := workload.Shape{Type: "zset", Prefix: "top:", Keys: 1, Rows: max(1, int(float64(members)*b.scale))}
			return hugeKey{reducerOf(tsvOf(b, shape), "--type", "zset"), shape}
		})
	}
}

type hugeKey struct {
	load  contender
	shape workload.Shape
}

func (h hugeKey) measure(b *bench) result {
	const longest = 10 * time.Millisecond
	on := servers{redistest.Start(b, "slowlog-log-slower-than 100", "slowlog-max-len 100000")}
	h.load(b, on)
	on[0].Do("SLOWLOG", "RESET")
	s := sampleOf(b, on, h.load)
	var slowest time.Duration
	var command string
	for _, entry := range on[0].Do("SLOWLOG", "GET", 100000).([]any) {
		if took := time.Duration(entry.([]any)[2].(int64) * 1000); took > slowest {
			slowest, command = took, fmt.Sprint(entry.([]any)[3].([]any)[0])
		}
	}
	if members := on[0].Do("ZCARD", h.shape.AppendKey(nil, 0)); members != int64(h.shape.Rows) {
		b.Fatalf("the zset has %v members, want %d", members, h.shape.Rows)
	}
	if slowest > longest && h.shape.Rows <= 1_000_000 {
		b.Fatalf("%s took %v", command, slowest)
	}
	return result{Ours: []sample{s}, Figures: map[string]float64{"slowest_command_ms": slowest.Seconds() * 1000}}
}
