package value

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// SortByScore puts a folded zset in the server's order: by score, and ties by member bytes.
// It returns the scores in that order, valid until the next call.
//
// Sorting plain integers is several times faster than sorting with a comparison function, so each
// entry becomes one rank: the high bits of its score above its index. Only entries whose high bits
// are equal are then compared in full.
func (f *Folder) SortByScore() []float64 {
	n := len(f.Entries)
	f.ranks = slices.Grow(f.ranks[:0], n)[:n]
	f.scores = slices.Grow(f.scores[:0], 2*n)[:2*n]
	ranks, scores, sorted := f.ranks, f.scores[:n], f.scores[n:]
	index := uint64(1)<<bits.Len(uint(n)) - 1
	for i, e := range f.Entries {
		scores[i], _ = ParseScore(f.Content(e))
		ranks[i] = orderedBits(scores[i])&^index | uint64(i)
	}
	ranks = f.sortRanks(ranks)
	for from, to := 0, 1; from < n; from, to = to, to+1 {
		for to < n && ranks[to]^ranks[from] <= index {
			to++
		}
		if to-from > 1 {
			slices.SortFunc(ranks[from:to], func(a, b uint64) int {
				if order := cmp.Compare(scores[a&index], scores[b&index]); order != 0 {
					return order
				}
				return bytes.Compare(f.Name(f.Entries[a&index]), f.Name(f.Entries[b&index]))
			})
		}
	}
	f.spare = slices.Grow(f.spare[:0], n)[:n]
	for i, rank := range ranks {
		f.spare[i], sorted[i] = f.Entries[rank&index], scores[rank&index]
	}
	f.Entries, f.spare = f.spare, f.Entries
	return sorted
}

// sortRanks merges runs of doubling length with no branch that depends on the data. On scores in
// random order, slices.Sort spends most of its time on mispredicted branches.
func (f *Folder) sortRanks(ranks []uint64) []uint64 {
	n := len(ranks)
	if n > 1<<12 || slices.IsSorted(ranks) {
		slices.Sort(ranks)
		return ranks
	}
	f.merged = slices.Grow(f.merged[:0], n)[:n]
	into := f.merged
	for i := 0; i+1 < n; i += 2 {
		ranks[i], ranks[i+1] = min(ranks[i], ranks[i+1]), max(ranks[i], ranks[i+1])
	}
	for run := 2; run < n; run *= 2 {
		for from := 0; from < n; from += 2 * run {
			middle, end := min(from+run, n), min(from+2*run, n)
			merge(into[from:end], ranks[from:middle], ranks[middle:end])
		}
		ranks, into = into, ranks
	}
	return ranks
}

func merge(into, a, b []uint64) {
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		x, y := a[i], b[j]
		into[i+j] = min(x, y)
		_, takeA := bits.Sub64(x, y, 0)
		i, j = i+int(takeA), j+1-int(takeA)
	}
	for ; i < len(a); i++ {
		into[i+j] = a[i]
	}
	for ; j < len(b); j++ {
		into[i+j] = b[j]
	}
}

// orderedBits maps floats to integers of the same order.
func orderedBits(x float64) uint64 {
	b := math.Float64bits(x)
	return b ^ (uint64(int64(b)>>63) | 1<<63)
}
