package group

import (
	"math/bits"
	"slices"
)

// printsInBlock spares the copies and the fresh memory that growing slices would take.
const printsInBlock = 512

// prints holds the hashes of keys, by share. Unlike a Guard it cannot tell a repeat from a collision,
// nor name the key, and so takes a fraction of the time.
type prints struct {
	open   [Shares][]uint64
	full   [Shares][][]uint64
	memory int // in the full blocks
}

func (p *prints) add(hash uint64) {
	share := hash % Shares
	if p.open[share] = append(p.open[share], hash|1); len(p.open[share]) == printsInBlock { // 0 marks a free slot
		p.full[share], p.open[share] = append(p.full[share], p.open[share]), make([]uint64, 0, printsInBlock)
		p.memory += 8 * printsInBlock
	}
}

func (p *prints) distinct() bool {
	var slots []uint64
	for share, full := range p.full {
		size := 4 << bits.Len(uint(len(full)*printsInBlock+len(p.open[share])))
		slots = slices.Grow(slots[:0], size)[:size]
		clear(slots)
		for _, block := range append(full, p.open[share]) {
			for _, hash := range block {
				at := int(hash>>32) & (size - 1)
				for ; slots[at] != 0; at = (at + 1) & (size - 1) {
					if slots[at] == hash {
						return false
					}
				}
				slots[at] = hash
			}
		}
	}
	return true
}
