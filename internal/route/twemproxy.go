package route

import (
	"cmp"
	"crypto/md5" //nolint:gosec // ketama is defined by MD5
	"encoding/binary"
	"fmt"
	"slices"
)

// twemproxyHash is twemproxy's fnv1a_64, which despite its name has 32 bits. It reads the key as
// C chars, which are signed on x86.
func twemproxyHash(key []byte, tag string) uint32 {
	if tag != "" {
		key = hashedPart(key, tag[0], tag[1])
	}
	if len(key) == 0 {
		return 0
	}
	hash := uint32(0x84222325)
	for _, b := range key {
		hash = (hash ^ uint32(int8(b))) * 0x1b3
	}
	return hash
}

// twemproxyOrder lists the shards as twemproxy sorts its servers: by the name's length, then its bytes.
func twemproxyOrder(nodes []Node) (shards []int, totalWeight int) {
	for shard, node := range nodes {
		shards = append(shards, shard)
		totalWeight += node.Weight
	}
	slices.SortFunc(shards, func(a, b int) int {
		x, y := nodes[a].Name, nodes[b].Name
		return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	})
	return shards, totalWeight
}

// continuum gives a number to the shard of the first point at or after it, wrapping round.
type continuum struct {
	points []uint32 // ascending
	shards []int
}

func (c *continuum) add(point uint32, shard int) {
	c.points, c.shards = append(c.points, point), append(c.shards, shard)
}

func (c *continuum) owner(number uint32) int {
	at, _ := slices.BinarySearch(c.points, number)
	if at == len(c.points) {
		at = 0
	}
	return c.shards[at]
}

type ketama struct {
	continuum
	tag string
}

func newKetama(s Scheme) *ketama {
	type point struct {
		at    uint32
		shard int
	}
	var points []point
	shards, totalWeight := twemproxyOrder(s.Nodes)
	for _, shard := range shards {
		node := s.Nodes[shard]
		// Each step rounds to float32, as in twemproxy: 25 equal servers get 39 digests each, not 40.
		share := float32(node.Weight) / float32(totalWeight)
		digests := int(float32(float32(share*160) / 4 * float32(len(shards))))
		for i := range digests {
			digest := md5.Sum(fmt.Appendf(nil, "%s-%d", node.Name, i)) //nolint:gosec // see the import
			for word := range slices.Chunk(digest[:], 4) {
				points = append(points, point{binary.LittleEndian.Uint32(word), shard})
			}
		}
	}
	slices.SortStableFunc(points, func(a, b point) int { return cmp.Compare(a.at, b.at) })
	k := &ketama{tag: s.HashTag}
	for _, p := range points {
		k.add(p.at, p.shard)
	}
	return k
}

func (k *ketama) Shard(key []byte) int { return k.owner(twemproxyHash(key, k.tag)) }

// modula gives each shard as many remainders as its weight.
type modula struct {
	continuum
	tag         string
	totalWeight uint32
}

func newModula(s Scheme) *modula {
	m := &modula{tag: s.HashTag}
	shards, _ := twemproxyOrder(s.Nodes)
	for _, shard := range shards {
		m.totalWeight += uint32(s.Nodes[shard].Weight)
		m.add(m.totalWeight-1, shard)
	}
	return m
}

func (m *modula) Shard(key []byte) int { return m.owner(twemproxyHash(key, m.tag) % m.totalWeight) }
