package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

// Merges, appends and removals against redis-cli --pipe.
func init() {
	for _, shape := range []workload.Shape{workload.Hashes, workload.Sets, workload.ZSets} {
		for name, c := range map[string]struct {
			rowsEach int
			must     float64
		}{"row": {1, 1.5}, "key": {0, 0.9}} {
			register("changes/merge-"+shape.Type+"-by-"+name, func(b *bench) measurement {
				shape := shape.Times(b.scale / 2)
				return comparison{
					Must: c.must, peerName: "redis-cli --pipe, a command a " + name,
					peer: pipeOfCommands(b, workload.Commands{Shape: shape, RowsEach: c.rowsEach}),
					ours: reducerOf(tsvOf(b, shape), "--type", shape.Type, "--mode", "merge"),
				}
			})
		}
	}
	register("changes/append-once", func(b *bench) measurement {
		shape := workload.Shape{Type: "list", Prefix: "user:", Keys: 200_000, Rows: 20}.Times(b.scale)
		return comparison{
			Must: 1, peerName: "redis-cli --pipe, an RPUSH a row",
			peer: pipeOfCommands(b, workload.Commands{Shape: shape, RowsEach: 1}),
			ours: loadOf(tsvOf(b, shape), "--type", "list", "--mode", "merge", "--load-id", "bench"),
			fingerprint: func(b *bench, on servers) string {
				on[0].Do("EVAL", "for _, key in ipairs(redis.call('KEYS', 'shardload:*')) do redis.call('DEL', key) end", 0)
				return digest(b, on)
			},
		}
	})
	for _, push := range []string{"tail", "head"} {
		register("changes/dequeue-"+push, func(b *bench) measurement { return dequeue(b, push) })
	}
}

func tsvOf(b *bench, shape workload.Shape) string {
	return b.cached(shape.String()+".tsv", shape.WriteTSV)
}

func pipeOfCommands(b *bench, commands workload.Commands) contender {
	return pipeOf(b.cached(commands.String()+".resp", commands.Write))
}

// dequeue removes the 1,000 oldest elements from a long queue, beside the same from a short one.
func dequeue(b *bench, push string) measurement {
	const removed, short, long = 1000, 10_000, 4_000_000
	rowsOf := func(key string, count int) string {
		return b.cached(fmt.Sprintf("queue-%s-%d.tsv", key, count), func(w io.Writer) error {
			var rows strings.Builder
			for i := range count {
				fmt.Fprintf(&rows, "%s\tjob:%d\n", key, i)
			}
			_, err := io.WriteString(w, rows.String())
			return err
		})
	}
	flags := []string{"--type", "list", "--push", push}
	removeFlags := slices.Concat(flags, []string{"--mode", "remove", "--load-id", "bench"})
	fills := []contender{loadOf(rowsOf("short", short), flags...), loadOf(rowsOf("long", long), flags...)}
	return comparison{
		Must: 0.5, Aim: 1, peerName: "the same on a queue of 10,000",
		setup: func(b *bench) servers {
			on := standalone(b)
			for _, fill := range fills {
				fill(b, on)
			}
			return on
		},
		peer: loadOf(rowsOf("short", removed), removeFlags...),
		ours: loadOf(rowsOf("long", removed), removeFlags...),
		fingerprint: func(b *bench, on servers) string {
			left := on[0].Do("LLEN", "short").(int64) + on[0].Do("LLEN", "long").(int64)
			if left != short+long-removed {
				b.Fatalf("%d elements are left in %d keys", left, rig.KeyCount(on))
			}
			return ""
		},
	}
}
