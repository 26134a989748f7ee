package compare

import (
	"errors"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Sample picks keys at random, each with all its rows, and others in each run. The zero Sample takes all.
//
// It takes the keys whose hash is up to a bound. For a number of keys, the bound falls as they are offered.
type Sample struct {
	given  bool
	seed   maphash.Seed
	bound  uint64
	keys   int
	hashes map[uint64]struct{} // up to the bound
}

// UnmarshalText takes a number of keys, a percentage, or a fraction with a decimal point.
func (s *Sample) UnmarshalText(text []byte) error {
	*s = Sample{given: true, seed: maphash.MakeSeed(), bound: math.MaxUint64}
	if keys, err := strconv.ParseInt(string(text), 10, 32); err == nil && keys > 0 {
		s.keys, s.hashes = int(keys), map[uint64]struct{}{}
		return nil
	}
	number, percent := strings.CutSuffix(string(text), "%")
	share, err := strconv.ParseFloat(number, 64)
	if percent {
		share /= 100
	}
	if err != nil || !(share > 0 && share <= 1) {
		return errors.New("wanted a number of keys such as 100000, or a share such as 1% or 0.01")
	}
	if share < 1 {
		s.bound = uint64(share * (1 << 64))
	}
	return nil
}

// Given reports whether s may leave keys out.
func (s *Sample) Given() bool { return s.given }

// Offer reports whether key may end up in the sample. Call it for every row, then Narrow, then Has.
func (s *Sample) Offer(key []byte) bool {
	if !s.Has(key) {
		return false
	}
	if s.keys > 0 {
		if s.hashes[maphash.Bytes(s.seed, key)] = struct{}{}; len(s.hashes) > 2*s.keys {
			s.Narrow()
		}
	}
	return true
}

// Narrow cuts the sample down to its size.
func (s *Sample) Narrow() {
	if len(s.hashes) > s.keys {
		s.bound = slices.Sorted(maps.Keys(s.hashes))[s.keys-1]
		maps.DeleteFunc(s.hashes, func(hash uint64, _ struct{}) bool { return hash > s.bound })
	}
}

// Has reports whether key is in the sample.
func (s *Sample) Has(key []byte) bool { return !s.given || maphash.Bytes(s.seed, key) <= s.bound }
