package route

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/cespare/xxhash/v2"

	"shardload/internal/fault"
)

// Router picks the shard of a stored key. Shards are numbered from 0.
type Router interface{ Shard(key []byte) int }

// Single sends every key to shard 0.
type Single struct{}

// Shard implements Router.
func (Single) Shard([]byte) int { return 0 }

// SlotTable holds the shard that owns each slot of a Cluster.
type SlotTable [Slots]uint16

// Shard implements Router.
func (t *SlotTable) Shard(key []byte) int { return int(t[Slot(key)]) }

// Scheme is how the readers of a pre-sharded fleet choose a shard.
type Scheme struct {
	Name    string
	HashTag string // twemproxy's hash_tag: two bytes, or empty
	Nodes   []Node
}

// Node is what a scheme knows of a shard. Weight is at least 1.
type Node struct {
	Name   string
	Weight int
}

// Equal reports whether the two schemes are the same in every respect.
func (s Scheme) Equal(other Scheme) bool {
	return s.Name == other.Name && s.HashTag == other.HashTag && slices.Equal(s.Nodes, other.Nodes)
}

// Twemproxy reports whether the scheme is one of twemproxy's, which alone have weights and a HashTag.
func (s Scheme) Twemproxy() bool { return s.Name == "ketama" || s.Name == "modula" }

// Router builds the scheme's router, whose shard numbers index Nodes. Nodes must not be empty.
func (s Scheme) Router() (Router, error) {
	switch count := len(s.Nodes); s.Name {
	case "mod":
		return digitsMod(count), nil
	case "crc32":
		return crc32Mod(count), nil
	case "xxhash":
		return xxhashMod(count), nil
	case "ring":
		return newRing(s.Nodes), nil
	case "ketama":
		return newKetama(s), nil
	case "modula":
		return newModula(s), nil
	}
	return nil, fmt.Errorf("scheme %s is not one of mod, crc32, xxhash, ring, ketama and modula", fault.Quote(s.Name))
}

// CheckKey refuses a key that router has no shard for, which happens only under scheme mod.
func CheckKey(router Router, key []byte) error {
	if _, byDigits := router.(digitsMod); byDigits && (len(key) == 0 || !isDigit(key[len(key)-1])) {
		return fmt.Errorf(`key %s does not end in digits, which scheme "mod" needs to pick a shard `+
			`(schemes "crc32" and "xxhash" take any key)`, fault.Quote(key))
	}
	return nil
}

func isDigit(b byte) bool { return b-'0' <= 9 }

type digitsMod uint64

func (n digitsMod) Shard(key []byte) int {
	start := len(key)
	for start > 0 && isDigit(key[start-1]) {
		start--
	}
	var number uint64
	for _, digit := range key[start:] {
		if number >= 1e18 { // one more digit could overflow
			number %= uint64(n)
		}
		number = number*10 + uint64(digit-'0')
	}
	return int(number % uint64(n))
}

type crc32Mod uint32

func (n crc32Mod) Shard(key []byte) int { return int(crc32.ChecksumIEEE(key) % uint32(n)) }

type xxhashMod uint64

func (n xxhashMod) Shard(key []byte) int { return int(xxhash.Sum64(key) % uint64(n)) }

// ring is the rendezvous hashing of go-redis's Ring. It holds the hash of each shard's name.
type ring []uint64

func newRing(nodes []Node) ring {
	names := make(ring, len(nodes))
	for i, node := range nodes {
		names[i] = xxhash.Sum64String(node.Name)
	}
	return names
}

func (r ring) Shard(key []byte) int {
	hash := xxhash.Sum64(hashedPart(key, '{', '}'))
	winner, highest := 0, uint64(0)
	for shard, name := range r {
		score := hash ^ name // then xorshift64*
		score ^= score >> 12
		score ^= score << 25
		score ^= score >> 27
		score *= 2685821657736338717
		if score > highest {
			winner, highest = shard, score
		}
	}
	return winner
}
