package keyspace

import "math"

// BucketEntries is the most entries that a bucket is planned for, whatever a server allows:
// larger buckets save next to nothing, and each read walks through one.
const BucketEntries = 128

// BucketsFor is how many buckets keep practically all of them within limit entries, and is a
// multiple of mod if that is not 0.
//
// A bucket's size is Poisson-distributed, so the mean is set five deviations below the limit.
// For 128 that is 82, and about one bucket in a million is larger than 128.
func BucketsFor(keys int64, limit, mod int) uint64 {
	deviation := (math.Sqrt(25+4*float64(min(limit, BucketEntries))) - 5) / 2
	mean := max(1, int64(deviation*deviation))
	shards := int64(max(mod, 1))
	return uint64((max(keys-1, 0)/(mean*shards) + 1) * shards)
}
