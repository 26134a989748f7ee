package group

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"shardload/internal/value"
)

func TestSpoolReadsAgainOnlyWhatItDidNotKeep(t *testing.T) {
	for _, c := range []struct {
		name            string
		keys, stray     int // the first key comes back after that many keys; 0 is never
		rereads, spills bool
	}{
		{"a small input", 100, 0, false, false},
		{"grouped rows", 60_000, 0, true, false},
		{"a repeat in the trial", 60_000, 100, false, true},
		{"a later repeat", 60_000, 59_999, true, true},
		{"more keys than fit in memory", 300_000, 0, true, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			want, batches := map[string][]string{}, []*value.Batch{}
			add := func(key, element string) {
				if len(batches) == 0 || batches[len(batches)-1].Size() > 1000 { // which parts some keys
					batches = append(batches, new(value.Batch))
				}
				batches[len(batches)-1].Start([]byte(key), 0, 0)
				batches[len(batches)-1].Add([]byte(element))
				want[key] = append(want[key], element)
			}
			for i := range c.keys {
				add(strconv.Itoa(i), "the first element")
				if add(strconv.Itoa(i), "second"); i > 0 && i == c.stray {
					add("0", "stray")
				}
			}
			reads := 0
			read := func(_ context.Context, emit func(*value.Batch) error) (err error) {
				reads++
				for i := 0; i < len(batches) && err == nil; i++ {
					err = emit(batches[i])
				}
				return err
			}
			spool := NewSpool(Options{Joining: Joining{Type: value.List}, Memory: 1 << 20, TempDir: t.TempDir(), Reread: read})
			defer spool.Close()
			skim, skimmed := spool.Skim(), false
			err := read(t.Context(), func(batch *value.Batch) error {
				var lean value.Batch
				for i := range batch.Len() {
					v := batch.At(i)
					if skim(v.Key) {
						v.Body, v.Len, skimmed = nil, 0, true
					}
					lean.Append(v)
				}
				return spool.AddBatch(&lean)
			})
			if err != nil || skimmed != c.rereads {
				t.Fatal(err, skimmed)
			}
			got := map[string][]string{}
			for _, shares := range [][2]int{{0, SampleShares}, {SampleShares, Shares}} {
				err := spool.EachIn(t.Context(), shares[0], shares[1], func(v value.Value) error {
					if got[string(v.Key)] != nil {
						t.Errorf("key %s came twice", v.Key)
					}
					got[string(v.Key)] = elements(v)
					return nil
				})
				if err != nil {
					t.Fatal(err)
				}
			}
			for key, elements := range want {
				if !slices.Equal(got[key], elements) {
					t.Fatalf("key %s has %q, want %q", key, got[key], elements)
				}
			}
			if spills := spool.store.file != nil; len(got) != len(want) || (reads == 2) != c.rereads || reads > 2 || spills != c.spills {
				t.Errorf("%d keys of %d, after %d readings; spilled: %t", len(got), len(want), reads, spills)
			}
		})
	}
}
