package scan

import (
	"hash/maphash"
	"math/bits"
	"sync"

	"shardload/internal/group"
	"shardload/internal/value"
)

// sieve tells new keys from repeats by a hash of 128 bits. Once it is full, it sets new keys aside.
//
// It has tables of its own because a map waits for one cache miss after another, and so takes about
// as long as the server's SCAN. They differ in size, so that they grow one by one: the servers would
// be idle while a single large one grew.
type sieve struct {
	seeds     [2]maphash.Seed
	mostSlots int // of one table

	mu      sync.Mutex
	tables  [tableCount]table
	hashes  []keyHash // of one page
	fetched uint64    // keeps the compiler from dropping the loads that warm the cache
	rest    *group.Spool
}

const tableCount = 256

// table uses open addressing by the top bits, so that growing copies in order.
type table struct {
	slots []keyHash
	used  int
}

// keyHash is never zero, which marks a free slot.
type keyHash struct{ high, low uint64 }

func newSieve(opts Options) *sieve {
	const bytesPerSlot = 16 + 16 // and as much for the smaller tables before it
	s := &sieve{
		seeds:     [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		mostSlots: max(opts.halfMemory()/bytesPerSlot/tableCount, 4), rest: opts.newSpool(),
	}
	for i := range s.tables {
		s.tables[i].resize(min(32+32*i/tableCount, s.mostSlots))
	}
	return s
}

// sift keeps the keys that are certain to be new.
func (s *sieve) sift(keys [][]byte) ([][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hashes = s.hashes[:0]
	for _, key := range keys {
		s.hashes = append(s.hashes, keyHash{maphash.Bytes(s.seeds[0], key), maphash.Bytes(s.seeds[1], key) | 1})
	}
	// With no branch between them, these cache misses overlap.
	for _, hash := range s.hashes {
		t := &s.tables[hash.high%tableCount]
		s.fetched += t.slots[t.home(hash)].low
	}
	fresh := keys[:0]
	for i, hash := range s.hashes {
		t := &s.tables[hash.high%tableCount]
		if t.full() && len(t.slots) < s.mostSlots {
			t.resize(min(2*len(t.slots), s.mostSlots))
		}
		switch slot := t.find(hash); {
		case *slot == hash:
		case !t.full():
			*slot, fresh = hash, append(fresh, keys[i])
			t.used++
		default:
			if err := s.rest.Add(value.Value{Key: keys[i]}); err != nil {
				return nil, err
			}
		}
	}
	return fresh, nil
}

func (t *table) full() bool { return t.used >= len(t.slots)*3/4 }

func (t *table) home(hash keyHash) int {
	at, _ := bits.Mul64(hash.high, uint64(len(t.slots)))
	return int(at)
}

// find gives the slot that holds hash, or the free one where it belongs.
func (t *table) find(hash keyHash) *keyHash {
	at := t.home(hash)
	for t.slots[at].low != 0 && t.slots[at] != hash {
		if at++; at == len(t.slots) {
			at = 0
		}
	}
	return &t.slots[at]
}

func (t *table) resize(slots int) {
	old := t.slots
	t.slots = make([]keyHash, slots)
	clear(t.slots) // new memory that is read before it is written takes two page faults, not one
	for _, hash := range old {
		if hash.low != 0 {
			*t.find(hash) = hash
		}
	}
}
