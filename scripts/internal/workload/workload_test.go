package workload

import (
	"slices"
	"strings"
	"testing"
)

func TestShufflingKeepsEveryRowOnce(t *testing.T) {
	for _, shape := range []Shape{Hashes, ZSets, Sets, Lists, Strings} {
		shape.Keys = 37
		var grouped, shuffled strings.Builder
		shape.WriteTSV(&grouped)
		shape.WriteShuffledTSV(&shuffled)
		want := slices.Compact(slices.Sorted(strings.Lines(grouped.String())))
		got := slices.Sorted(strings.Lines(shuffled.String()))
		if len(want) != shape.Keys*shape.Rows || !slices.Equal(got, want) || grouped.String() == shuffled.String() {
			t.Errorf("%s: want %d distinct rows in two orders, got %d and %d", shape.Type, shape.Keys*shape.Rows, len(want), len(got))
		}
	}
}
