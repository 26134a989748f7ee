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
// It has a table of its own because a map waits for one cache miss after another, and so takes about
// as long as the server's SCAN.
type sieve struct {
	seeds     [2]maphash.Seed
	mostSlots int

	mu     sync.Mutex
	slots  []keyHash // open addressing by the top bits, so that growing copies in order
	used   int
	hashes []keyHash // of one page
	rest   *group.Spool
}

// keyHash is never zero, which marks a free slot.
type keyHash struct{ high, low uint64 }

func newSieve(opts Options) *sieve {
	const bytesPerSlot = 16 + 16 // and as much for the smaller tables before it
	return &sieve{
		seeds:     [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		mostSlots: opts.halfMemory() / bytesPerSlot, slots: make([]keyHash, 256), rest: opts.newSpool(),
	}
}

// sift keeps the keys that are certain to be new.
func (s *sieve) sift(keys [][]byte) ([][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hashes = s.hashes[:0]
	for _, key := range keys {
		s.hashes = append(s.hashes, keyHash{maphash.Bytes(s.seeds[0], key), maphash.Bytes(s.seeds[1], key) | 1})
	}
	fresh := keys[:0]
	for i, hash := range s.hashes {
		if s.full() && 2*len(s.slots) <= s.mostSlots {
			s.grow()
		}
		switch slot := s.find(hash); {
		case *slot == hash:
		case !s.full():
			*slot, fresh = hash, append(fresh, keys[i])
			s.used++
		default:
			if err := s.rest.Add(value.Value{Key: keys[i]}); err != nil {
				return nil, err
			}
		}
	}
	return fresh, nil
}

func (s *sieve) full() bool { return s.used >= len(s.slots)/4*3 }

// find gives the slot that holds hash, or the free one where it belongs.
func (s *sieve) find(hash keyHash) *keyHash {
	at, _ := bits.Mul64(hash.high, uint64(len(s.slots)))
	for s.slots[at].low != 0 && s.slots[at] != hash {
		at = (at + 1) & uint64(len(s.slots)-1)
	}
	return &s.slots[at]
}

func (s *sieve) grow() {
	old := s.slots
	s.slots = make([]keyHash, 2*len(old))
	for _, hash := range old {
		if hash.low != 0 {
			*s.find(hash) = hash
		}
	}
}
