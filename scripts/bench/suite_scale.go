package main

import (
	"io"
	"path/filepath"

	"shardload/scripts/internal/workload"
)

// One load at two sizes, ten times apart. It needs 7 GB of disk, and the server up to 6 GB of memory.
func init() {
	hashes, strs := workload.Hashes.Times(25), workload.Strings.Times(50.0/3)
	for name, c := range map[string]scaling{
		"reducer-hash":           {hashes, workload.Shape.WriteTSV, standalone, reducerOf, reducerPeakMB},
		"reducer-string-cluster": {strs, workload.Shape.WriteTSV, oneClusterMaster, reducerOf, reducerPeakMB},
		"shuffled-hash":          {hashes, workload.Shape.WriteShuffledTSV, standalone, loadOf, loaderPeakMB},
	} {
		register("scale/"+name, func(*bench) measurement { return c })
	}
}

// The ratio of a scaling is the time for a row of the small load over that of the large one.
type scaling struct {
	large     workload.Shape
	write     func(workload.Shape, io.Writer) error
	setup     func(*bench) servers
	load      func(path string, flags ...string) contender
	maxPeakMB float64
}

func (c scaling) measure(b *bench) result {
	r := result{Must: 0.67, Aim: 1, MaxPeakMB: c.maxPeakMB, PeerName: "a tenth of the rows", Figures: map[string]float64{}}
	sizeOf := func(name string, shape workload.Shape) (samples []sample) {
		b.within(func(b *bench) {
			path := b.WriteFile(filepath.Join(b.TempDir(), "rows.tsv"), func(w io.Writer) error { return c.write(shape, w) })
			for range b.runs {
				b.within(func(b *bench) {
					s := sampleOf(b, c.setup(b), c.load(path, "--type", shape.Type))
					if samples = append(samples, s); s.Keys != shape.Keys {
						b.Fatalf("the load left %d keys, want %d", s.Keys, shape.Keys)
					}
				})
			}
		})
		s, rows := median(samples), float64(shape.Keys*shape.Rows)
		r.Figures[name+"_million_rows"], r.Figures[name+"_ns_per_row"], r.Figures[name+"_peak_mb"] = rows/1e6, s.Seconds*1e9/rows, s.PeakMB
		return samples
	}
	r.Peer, r.Ours = sizeOf("small", c.large.Times(b.scale/10)), sizeOf("large", c.large.Times(b.scale))
	r.Ratio = r.Figures["small_ns_per_row"] / r.Figures["large_ns_per_row"]
	return r
}
