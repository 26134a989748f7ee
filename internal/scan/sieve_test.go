package scan

import (
	"context"
	"strconv"
	"testing"

	"shardload/internal/value"
)

func TestSieveGivesEachKeyOnceWhateverItsMemory(t *testing.T) {
	const keys = 50_000
	for _, memory := range []int{1 << 10, 1 << 20, 64 << 20} {
		s := newSieve(Options{Memory: memory, TempDir: t.TempDir()})
		defer s.rest.Close()
		seen := map[string]int{}
		for i := range 2 * keys {
			fresh, err := s.sift([][]byte{[]byte(strconv.Itoa(i % keys)), []byte(strconv.Itoa(i / 2))})
			if err != nil {
				t.Fatal(err)
			}
			for _, key := range fresh {
				seen[string(key)]++
			}
		}
		if err := s.rest.Each(context.Background(), func(v value.Value) error { seen[string(v.Key)]++; return nil }); err != nil {
			t.Fatal(err)
		}
		for i := range keys {
			if n := seen[strconv.Itoa(i)]; n != 1 {
				t.Fatalf("with %d bytes, key %d came %d times", memory, i, n)
			}
		}
	}
}
