package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"

	"shardload/scripts/internal/workload"
)

const partitionerMBPerSecond = 150

func init() {
	// The reducer, from sorted routed lines, against redis-cli --pipe from ready RESP.
	for _, c := range []struct {
		name  string
		shape workload.Shape
		setup func(*bench) servers
		must  float64
	}{
		{"hash", workload.Hashes, standalone, 1.5},
		{"string-cluster", workload.Strings, oneClusterMaster, 2},
	} {
		register("routed/"+c.name, func(b *bench) measurement {
			shape := c.shape.Times(b.scale)
			return comparison{
				Must: c.must, MaxPeakMB: reducerPeakMB,
				setup:    c.setup,
				peerName: "redis-cli --pipe",
				peer:     pipeOf(b.cached(shape.String()+".resp", shape.WriteRESP)),
				ours:     reducerOf(routedLines(b, shape), "--type", shape.Type),
			}
		})
	}
	for _, shape := range []workload.Shape{workload.Strings, workload.Hashes} {
		register("partitioner/"+shape.Type, func(b *bench) measurement {
			shape := shape.Times(b.scale)
			return partitioning{b.cached(shape.String()+".tsv", shape.WriteTSV), shape.Type, shape.Keys * shape.Rows}
		})
	}
	register("partitioner/short-string", func(b *bench) measurement {
		rows := int(8_000_000 * b.scale)
		return partitioning{b.cached(fmt.Sprintf("short-%d.tsv", rows), func(w io.Writer) (err error) {
			for i := 0; i < rows && err == nil; i++ {
				_, err = fmt.Fprintf(w, "user:%07d\t0.%05d\n", i, i*7919%100_000)
			}
			return err
		}), "string", rows}
	})
}

func routedLines(b *bench, shape workload.Shape, flags ...string) string {
	rows := b.cached(shape.String()+".tsv", shape.WriteTSV)
	return b.cached(fmt.Sprintf("%v-%d.routed", shape, len(flags)), func(w io.Writer) error {
		const script = `"$0" --partitions 1 --part 0/1 --type "$1" "${@:3}" <"$2" | LC_ALL=C sort`
		cmd := exec.Command("bash", append([]string{"-o", "pipefail", "-c", script, b.binary("partitioner"), shape.Type, rows}, flags...)...)
		cmd.Stdout, cmd.Stderr = w, os.Stderr
		return cmd.Run()
	})
}

// partitioning times the partitioner on one core, writing to a pipe as it does in a job.
// Its ratio is to the rate that it must reach.
type partitioning struct {
	path, keyType string
	rows          int
}

func (p partitioning) measure(b *bench) result {
	info, err := os.Stat(p.path)
	b.Check(err)
	args := []string{"-o", "pipefail", "-c", `GOMAXPROCS=1 "$0" --partitions 31 --part 0/1 --type "$1" | tail -n 31 >"$2"`,
		b.binary("partitioner"), p.keyType, p.path + ".trailers"}
	defer os.Remove(p.path + ".trailers")
	r := result{Must: 1, PeerName: fmt.Sprint(partitionerMBPerSecond, " MB/s")}
	for range b.runs {
		r.Ours = append(r.Ours, sample{Usage: b.Run(b.Open(p.path), "bash", args...)})
	}
	trailers, err := os.ReadFile(p.path + ".trailers")
	b.Check(err)
	routed := 0
	for trailer := range bytes.Lines(trailers) {
		var token, sortKey string
		var lines, rows int
		_, err := fmt.Sscan(string(trailer), &token, &sortKey, &lines, &rows)
		b.Check(err)
		routed += rows
	}
	if routed != p.rows {
		b.Fatalf("the trailers count %d rows, want %d", routed, p.rows)
	}
	rate := float64(info.Size()) / 1e6 / median(r.Ours).Seconds
	r.Ratio, r.Figures = rate/partitionerMBPerSecond, map[string]float64{"mb_per_second": rate}
	return r
}
