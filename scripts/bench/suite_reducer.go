package main

import (
	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

const reducerPeakMB = 128

// The reducer, from grouped TSV, against redis-cli --pipe from ready RESP.
func init() {
	for _, c := range []struct {
		name      string
		shape     workload.Shape
		setup     func(*bench) servers
		must, aim float64
	}{
		{"zset", workload.ZSets, standalone, 4, 8},
		{"set", workload.Sets, standalone, 3, 5},
		{"hash", workload.Hashes, standalone, 2.5, 3},
		{"list", workload.Lists, standalone, 1.5, 1.9},
		{"string-cluster", workload.Strings, oneClusterMaster, 1.8, 2.1},
		{"string", workload.Strings, standalone, 1.45, 1.6},
	} {
		register("reducer/"+c.name, func(b *bench) measurement {
			shape := c.shape.Times(b.scale)
			return comparison{
				Must: c.must, Aim: c.aim, MaxPeakMB: reducerPeakMB,
				setup:    c.setup,
				peerName: "redis-cli --pipe",
				peer:     pipeOf(b.cached(shape.String()+".resp", shape.WriteRESP)),
				ours:     reducerOf(b.cached(shape.String()+".tsv", shape.WriteTSV), "--type", shape.Type),
			}
		})
	}
}

func pipeOf(path string) contender {
	return func(b *bench, on servers) rig.Usage { return b.Pipe(on[0], path) }
}

func reducerOf(path string, flags ...string) contender {
	return func(b *bench, on servers) rig.Usage {
		return b.Run(b.Open(path), b.binary("reducer"), append([]string{"--redis", on[0].Addr}, flags...)...)
	}
}
