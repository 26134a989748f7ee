package shuffle

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"shardload/internal/value"
)

func shortRows() (batch value.Batch) {
	for i := range 100_000 {
		batch.Append(element(fmt.Sprintf("user:%07d", i), fmt.Sprintf("0.%05d", i*7919%100_000)))
	}
	return batch
}

func BenchmarkWriter(b *testing.B) {
	batch, w := shortRows(), NewWriter(io.Discard, WriterOptions{Partitions: 31, MaxLine: 4096})
	for i := 0; b.Loop(); i++ {
		if err := w.Add(batch.At(i % batch.Len())); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkReader(b *testing.B) {
	var out strings.Builder
	batch, w := shortRows(), NewWriter(&out, WriterOptions{Partitions: 1, MaxLine: 4096, Flags: NewFlags(nil)})
	for i := range batch.Len() {
		w.Add(batch.At(i))
	}
	w.Finish(Totals{})
	lines := strings.Join(slices.Sorted(strings.Lines(out.String())), "")
	for b.Loop() {
		r := NewReader(strings.NewReader(lines), ReaderOptions{Flags: NewFlags(nil), Width: 1})
		r.Headers()
		if err := r.Each(func(value.Value, *Source) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch.Len()), "ns/line")
}
