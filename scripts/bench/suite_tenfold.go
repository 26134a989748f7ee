package main

import (
	"io"

	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

// Peak memory on ten times the input of the other suites. The server needs up to 4 GB.
func init() {
	for _, shape := range []workload.Shape{workload.ZSets, workload.Sets, workload.Hashes, workload.Lists, workload.Strings} {
		registerMemory("reducer-"+shape.Type, shape, standalone, workload.Shape.WriteTSV, reducerPeakMB, "reducer")
	}
	registerMemory("reducer-string-cluster", workload.Strings, oneClusterMaster, workload.Shape.WriteTSV, reducerPeakMB, "reducer")
	for _, shape := range []workload.Shape{workload.ZSets, workload.Hashes} {
		registerMemory("shuffled-"+shape.Type, shape, standalone, workload.Shape.WriteShuffledTSV, loaderPeakMB, "loader", "load", "-")
	}
}

func registerMemory(name string, shape workload.Shape, setup func(*bench) servers,
	write func(workload.Shape, io.Writer) error, maxPeakMB float64, command ...string) {
	register("memory/"+name, func(b *bench) measurement {
		shape := shape.Times(10 * b.scale)
		return streamedLoad{
			MaxPeakMB: maxPeakMB,
			setup:     setup,
			generate:  func(w io.Writer) error { return write(shape, w) },
			command:   append(command, "--type", shape.Type),
			wantKeys:  shape.Keys,
		}
	})
}

// A streamedLoad is one run on input straight from its generator. That shares
// the cores, so the time says little.
type streamedLoad struct {
	target
	setup    func(*bench) servers
	generate func(io.Writer) error
	command  []string // a binary and its arguments, but for --redis
	wantKeys int
}

func (l streamedLoad) measure(b *bench) result {
	input, feed := io.Pipe()
	defer input.Close()
	go func() { feed.CloseWithError(l.generate(feed)) }()
	s := sampleOf(b, l.setup(b), func(b *bench, on servers) rig.Usage {
		return b.Run(input, b.binary(l.command[0]), append(l.command[1:], "--redis", on[0].Addr)...)
	})
	if s.Keys != l.wantKeys {
		b.Fatalf("the load left %d keys, want %d", s.Keys, l.wantKeys)
	}
	return result{target: l.target, Ours: []sample{s}}
}
