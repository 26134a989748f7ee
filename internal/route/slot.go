// Package route says which slot and which shard a key belongs to. It does no I/O, allocates
// nothing for a key, and is safe for concurrent use.
package route

import (
	"bytes"
	"math/bits"
	"sync"
)

// Slots is the number of hash slots in a Cluster.
const Slots = 16384

// Slot is the key's hash slot, as CLUSTER KEYSLOT gives it.
func Slot(key []byte) int { return int(crc16(0, hashedPart(key, '{', '}')) % Slots) }

// hashedPart is the text between the first opener and the next closer, or the whole key
// if that is missing or empty.
func hashedPart(key []byte, opener, closer byte) []byte {
	if start := bytes.IndexByte(key, opener) + 1; start > 0 {
		if size := bytes.IndexByte(key[start:], closer); size > 0 {
			return key[start : start+size]
		}
	}
	return key
}

// crcTables[n][b] is the CRC-16/XMODEM of byte b followed by n zero bytes.
var crcTables = func() (tables [4][256]uint16) {
	const polynomial = 0x1021
	for b := range 256 {
		crc := uint16(b) << 8
		for n := range tables {
			for range 8 {
				crc = crc<<1 ^ crc>>15*polynomial
			}
			tables[n][b] = crc
		}
	}
	return tables
}()

// crc16 takes four bytes a step, so that the table look-ups do not wait for each other.
func crc16(crc uint16, data []byte) uint16 {
	t := &crcTables
	for ; len(data) >= 4; data = data[4:] {
		crc = t[3][data[0]^byte(crc>>8)] ^ t[2][data[1]^byte(crc)] ^ t[1][data[2]] ^ t[0][data[3]]
	}
	for _, b := range data {
		crc = crc<<8 ^ t[0][b^byte(crc>>8)]
	}
	return crc
}

const tagSize = 5

// Tag is five letters whose slot is the one given.
// A key that starts with "{" + Tag(slot) + "}" lives in that slot.
func Tag(slot int) string { return tags()[slot*tagSize:][:tagSize] }

var tags = sync.OnceValue(buildTags)

// buildTags returns the tag of every slot, end to end.
func buildTags() string {
	// A CRC is linear, so flipping a bit of a tag flips a fixed set of bits of its slot. These
	// 14 flips are independent and keep each letter within h-o and H-O, so
	// their subsets reach every slot.
	flips := [...]struct{ at, mask byte }{
		{0, 1}, {1, 1}, {2, 1}, {3, 1}, {4, 1}, {0, 2}, {1, 2}, {2, 2}, {3, 2}, {4, 2}, {0, 4}, {1, 4}, {4, 4}, {1, 32},
	}
	table := make([]byte, Slots*tagSize)
	tag := [tagSize]byte([]byte("hhhhh"))
	for step := 1; step <= Slots; step++ {
		*(*[tagSize]byte)(table[int(crc16(0, tag[:])%Slots)*tagSize:]) = tag
		if step < Slots {
			flip := flips[bits.TrailingZeros(uint(step))] // a Gray code visits each subset once
			tag[flip.at] ^= flip.mask
		}
	}
	return string(table)
}
