package shuffle

import (
	"encoding/binary"
	"slices"
)

const ones, highBits = 0x0101010101010101, 0x8080808080808080

// An alphabet is the bytes from lowest to ~, less one. Each is repeated to fill a word.
type alphabet struct{ lowest, except uint64 }

var (
	elementBytes = alphabet{lowest: ' ' * ones}
	keyBytes     = alphabet{lowest: '!' * ones, except: '%' * ones} // a space ends the key, and sorts before them all
)

// outside has a high bit set if any of the word's bytes is not in the alphabet.
func (a alphabet) outside(word uint64) uint64 {
	return (word | (word + ones) | (word - a.lowest) | ((word ^ a.except) - ones)) & highBits
}

func (a alphabet) has(c byte) bool { return a.outside(uint64(c)*ones) == 0 }

// appendPlain adds text, and reports whether all of it is in the alphabet. It checks and copies in one
// pass, by words of which the last may overlap the one before (BenchmarkWriter).
func (a alphabet) appendPlain(dst, text []byte) (line []byte, ok bool) {
	order, size := binary.LittleEndian, len(text)
	line = slices.Grow(dst, size)[:len(dst)+size]
	room := line[len(dst):]
	var found uint64
	switch {
	case size >= 8:
		for at := 0; at < size-8; at += 8 {
			word := order.Uint64(text[at:])
			order.PutUint64(room[at:], word)
			found |= a.outside(word)
		}
		last := order.Uint64(text[size-8:])
		order.PutUint64(room[size-8:], last)
		found |= a.outside(last)
	case size >= 4:
		first, last := order.Uint32(text), order.Uint32(text[size-4:])
		order.PutUint32(room, first)
		order.PutUint32(room[size-4:], last)
		found = a.outside(uint64(first)<<32 | uint64(last))
	default:
		for i, c := range text {
			room[i] = c
			found |= a.outside(uint64(c) * ones)
		}
	}
	return line, found == 0
}
