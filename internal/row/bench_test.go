package row

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"

	"shardload/internal/value"
)

// Run with -cpu 1 to see the CPU time of an item.
func benchmark(b *testing.B, opts Options, path string, items int) {
	sources := open(b, path)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Read(b.Context(), sources, opts, func(*value.Batch) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*items), "ns/item")
}

func BenchmarkTSV(b *testing.B) {
	const rows = 1_000_000
	for kind, middle := range map[value.Type]string{value.String: "", value.Set: "", value.ZSet: "0.8125\t", value.Hash: "clicks\t"} {
		b.Run(kind.String(), func(b *testing.B) {
			var data []byte
			perKey := 50
			if kind == value.String {
				perKey = 1
			}
			for i := range rows {
				data = fmt.Appendf(data, "user:%011d\t%sitem:%07d\n", i/perKey, middle, i)
			}
			benchmark(b, Options{Type: kind}, writeFile(b, filepath.Join(b.TempDir(), "a"), data), rows)
		})
	}
}

// A third each of the features are floats, integers and short strings.
func BenchmarkWide(b *testing.B) {
	const rows, features = 40_000, 50
	random, schema, names := rand.New(rand.NewPCG(1, 2)), parquet.Group{"id": parquet.String()}, []string{"id"}
	for i := range features {
		names = append(names, fmt.Sprintf("f%02d", i))
		schema[names[i+1]] = parquet.Optional([]parquet.Node{parquet.Leaf(parquet.DoubleType), parquet.Int(64), parquet.String()}[i%3])
	}
	var columns bytes.Buffer
	writer := parquet.NewWriter(&columns, parquet.NewSchema("wide", schema), parquet.Compression(&parquet.Snappy))
	csv, jsonl := []byte(strings.Join(names, ",")+"\n"), []byte(nil)
	for row := range rows {
		record := map[string]any{"id": fmt.Sprintf("user:%011d", row)}
		csv, jsonl = fmt.Append(csv, record["id"]), fmt.Appendf(jsonl, `{"id":%q`, record["id"])
		for i, name := range names[1:] {
			n := random.Int64N(100000)
			record[name] = []any{float64(n) / 1000, n, fmt.Sprintf("c%x", n)}[i%3]
			csv, jsonl = fmt.Appendf(csv, ",%v", record[name]), fmt.Appendf(jsonl, ",%q:%#v", name, record[name])
		}
		csv, jsonl = append(csv, '\n'), append(jsonl, "}\n"...)
		if err := writer.Write(record); err != nil {
			b.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		b.Fatal(err)
	}
	encoder, _ := zstd.NewWriter(nil)
	for name, data := range map[string][]byte{"csv": csv, "csv.zst": encoder.EncodeAll(csv, nil), "jsonl": jsonl, "parquet": columns.Bytes()} {
		b.Run(name, func(b *testing.B) {
			benchmark(b, byID, writeFile(b, filepath.Join(b.TempDir(), "a."+name), data), rows*features)
		})
	}
}

func BenchmarkSmallFiles(b *testing.B) {
	for _, files := range []int{1, 2000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			folder := b.TempDir()
			for i := range files {
				writeFile(b, filepath.Join(folder, fmt.Sprint(i, ".csv")), []byte("id,a,b\n1,2,3\n"))
			}
			benchmark(b, byID, folder, files)
		})
	}
}
