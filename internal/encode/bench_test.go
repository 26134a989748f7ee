package encode

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"shardload/internal/value"
)

type nowhere struct{}

func (nowhere) Send(*Request) error      { return nil }
func (nowhere) StagingKey([]byte) []byte { return nil }

// BenchmarkDumps times small collections of 50 entries.
func BenchmarkDumps(b *testing.B) {
	for _, t := range []value.Type{value.Hash, value.Set, value.ZSet, value.List} {
		b.Run(t.String(), func(b *testing.B) {
			const keys, entries = 1000, 50
			var batch value.Batch
			for i := range keys * entries {
				batch.Start(fmt.Appendf(nil, "user:%011d", i/entries), 0, 0)
				if member := fmt.Appendf(nil, "item:%07d", rand.IntN(1e7)); t.Paired() {
					batch.AddPair(member, fmt.Appendf(nil, "%.5f", rand.Float64()))
				} else {
					batch.Add(member)
				}
			}
			e := Encoder{Type: t, Server: Server{Limits: value.DefaultLimits(), DumpVersion: dumpPackedSets}, Output: nowhere{}}
			for b.Loop() {
				if err := e.Encode(&batch, Care{}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*keys*entries), "ns/entry")
		})
	}
}
