package group

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"

	"shardload/internal/fault"
	"shardload/internal/value"
)

const (
	guardMemory  = 24 << 20
	recentHashes = 1 << 15 // in shuffled rows of a billion keys, a repeat comes within about that many
)

// Guard proves that no key comes twice in a stream of whole values.
//
// It keeps every key in a Spool, so its verdict is exact at any size. A small table of hashes
// catches most repeats as they come, before much is written.
type Guard struct {
	source string
	keys   *Spool
	recent []uint64
}

// NewGuard makes a Guard for the stream named source. Close releases its disk space.
func NewGuard(source, tempDir string) *Guard {
	keys := NewSpool(Options{Joining: Joining{Type: value.List}, Memory: guardMemory, TempDir: tempDir})
	return &Guard{source: source, keys: keys, recent: make([]uint64, recentHashes)}
}

// Close releases the disk space.
func (g *Guard) Close() error { return g.keys.Close() }

// Add notes v's key, and fails if it knows already that the key came before.
func (g *Guard) Add(v value.Value) error {
	hash := maphash.Bytes(g.keys.seed, v.Key)
	recent := &g.recent[hash>>32%recentHashes]
	if *recent == hash {
		err := g.keys.scan(&g.keys.shares[hash%Shares], func(earlier value.Value) error {
			if bytes.Equal(earlier.Key, v.Key) {
				return ungrouped(fmt.Sprintf("%s:%d", g.source, v.Line), v.Key)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	*recent = hash
	return g.keys.Add(value.Value{Key: v.Key, Rows: 1})
}

// Finish fails if any key came twice.
func (g *Guard) Finish(ctx context.Context) error {
	return g.keys.Each(ctx, func(v value.Value) error {
		if v.Rows > 1 {
			return ungrouped(g.source, v.Key)
		}
		return nil
	})
}

func ungrouped(place string, key []byte) error {
	return fault.Inputf("%s: key %s comes back after other keys, so it may now hold only some of its rows; "+
		"reducer needs a key's rows together (run again with \"loader load\", which takes any order, "+
		"or group them first with \"LC_ALL=C sort -s -t$'\\t' -k1,1\" or the partitioner)", place, fault.Quote(key))
}
