package main

import (
	"io"

	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

// numbersAsPrinted digests all hashes by the numbers in them, whatever their trailing zeros.
const numbersAsPrinted = `local sum = ''
for _, key in ipairs(ARGV) do
  local fields = redis.call('HGETALL', key)
  for i = 2, #fields, 2 do fields[i] = tostring(tonumber(fields[i])) end
  sum = redis.sha1hex(sum .. key .. table.concat(fields, ' '))
end
return sum`

// Wide rows in each format, through both binaries, against redis-cli --pipe from ready RESP.
func init() {
	for _, c := range []struct {
		name, file string
		write      func(workload.Shape, io.Writer) error
		must       float64
	}{
		{"csv", ".csv", workload.Shape.WriteCSV, 2.5},
		{"csv-zstd", ".csv.zst", workload.Shape.WriteZstdCSV, 2},
		{"jsonl", ".jsonl", workload.Shape.WriteJSONL, 2},
		{"parquet", ".parquet", workload.Shape.WriteParquet, 2},
	} {
		flags := []string{"--type", "hash", "--key", "id", "--format", map[bool]string{true: "csv", false: c.name}[c.name == "csv-zstd"]}
		input := func(b *bench, shape workload.Shape) string {
			return b.cached(shape.String()+c.file, func(w io.Writer) error { return c.write(shape, w) })
		}
		for binary, ours := range map[string]func(string, ...string) contender{"reducer": reducerOf, "loader": loadOf} {
			register("formats/"+binary+"-"+c.name, func(b *bench) measurement {
				shape := workload.Features.Times(b.scale)
				compared := comparison{
					Must: c.must, peerName: "redis-cli --pipe",
					peer: pipeOf(b.cached(shape.String()+".resp", shape.WriteRESP)), ours: ours(input(b, shape), flags...),
				}
				if c.name == "parquet" {
					compared.fingerprint = func(_ *bench, on servers) string { return digestOfNumbers(on, shape) }
				}
				return compared
			})
		}
		register("memory/formats-"+c.name, func(b *bench) measurement {
			shape := workload.Features.Times(10 * b.scale)
			return soloRun{target{MaxPeakMB: reducerPeakMB}, reducerOf(input(b, shape), flags...), shape.Keys}
		})
	}
}

func digestOfNumbers(on servers, shape workload.Shape) (digests string) {
	for from := 0; from < shape.Keys; from += 1000 {
		command := []any{"EVAL", numbersAsPrinted, 0}
		for key := from; key < min(from+1000, shape.Keys); key++ {
			command = append(command, shape.AppendKey(nil, key))
		}
		digests += on[0].Do(command...).(string)
	}
	return digests
}

// A soloRun is one run with no peer.
type soloRun struct {
	target
	ours     contender
	wantKeys int
}

func (r soloRun) measure(b *bench) result {
	on := standalone(b)
	s := sampleOf(b, on, r.ours)
	if keys := rig.KeyCount(on); keys != r.wantKeys {
		b.Fatalf("the load left %d keys, want %d", keys, r.wantKeys)
	}
	return result{target: r.target, Ours: []sample{s}}
}
