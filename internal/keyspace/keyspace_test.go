package keyspace

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/cespare/xxhash/v2"
)

// vectors gives the table rows of the specification that match pattern.
// They were made with the C libraries of xxHash and zstd, and Rust's of snappy.
func vectors(t *testing.T, pattern string, want int) [][]string {
	t.Helper()
	doc, err := os.ReadFile("../../docs/stored-format.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile("(?m)^"+pattern+"$").FindAllStringSubmatch(string(doc), -1)
	if len(rows) != want {
		t.Fatalf("found %d vectors, want %d", len(rows), want)
	}
	return rows
}

func TestBucketVectors(t *testing.T) {
	for _, row := range vectors(t, "\\| `(.+)` \\| `([0-9a-f]{16})` \\| (\\d+) \\| (\\d+) \\| `(.+)` \\|", 8) {
		key := []byte(row[1])
		buckets, _ := strconv.ParseUint(row[3], 10, 64)
		mod, _ := strconv.Atoi(row[4])
		space, err := New("ctr", "7", Shape{Layout: Packed, Buckets: buckets, Mod: mod})
		if err != nil {
			t.Fatal(err)
		}
		stored := space.AppendKey(nil, key)
		if hash := fmt.Sprintf("%016x", xxhash.Sum64(key)); hash != row[2] || string(stored) != row[5] {
			t.Errorf("%s: got %s and %s", row[0], hash, stored)
		}
		if allocs := testing.AllocsPerRun(10, func() { space.AppendKey(stored[:0], key) }); allocs > 0 {
			t.Errorf("%s: %v allocations", key, allocs)
		}
	}
}

func TestCompressionVectors(t *testing.T) {
	for _, row := range vectors(t, "\\| (zstd|snappy) \\| `\"(.*)\"` \\| `([0-9a-f]+)` \\|", 6) {
		shape, want := Shape{Compress: row[1]}, "kept"+row[2]
		theirs, _ := hex.DecodeString(row[3])
		ours := bytes.TrimPrefix(shape.AppendStored([]byte("kept"), []byte(row[2])), []byte("kept"))
		for _, stored := range [][]byte{theirs, ours} {
			if got, err := shape.AppendPlain([]byte("kept"), stored); err != nil || string(got) != want || len(stored) == 0 {
				t.Errorf("%s %x: got %q, %v; want %q", row[1], stored, got, err, want)
			}
		}
		if _, err := shape.AppendPlain(nil, []byte("not compressed")); err == nil {
			t.Errorf("%s took plain text", row[1])
		}
	}
}

func TestBucketsStayWithinTheLimit(t *testing.T) {
	const keys = 300_000
	for _, limit := range []int{16, 64, 128, 512} {
		space, err := New("d", "1", Shape{Layout: Packed, Buckets: BucketsFor(keys, limit, 3), Mod: 3})
		if err != nil {
			t.Fatal(err)
		}
		sizes, over := make([]int, space.Buckets), 0
		for i := range keys {
			bucket := space.Bucket(strconv.AppendInt([]byte("user:"), int64(i), 10))
			if bucket%3 != uint64(i%3) {
				t.Fatalf("user:%d is in bucket %d, on another shard", i, bucket)
			}
			if sizes[bucket]++; sizes[bucket] == limit+1 {
				over++
			}
		}
		if mean := keys / len(sizes); over > 1 || mean < min(limit, BucketEntries)/5 {
			t.Errorf("limit %d: %d of %d buckets are over it, and the mean is %d", limit, over, len(sizes), mean)
		}
	}
}

func TestDamagedShapesAreRefused(t *testing.T) {
	for _, shape := range []Shape{{}, {Layout: Packed}, {Layout: Packed, Buckets: 4, Mod: 3}, {Layout: Keys, Compress: "lz4"}} {
		if _, err := New("d", "1", shape); err == nil {
			t.Errorf("%+v was taken", shape)
		}
	}
}
