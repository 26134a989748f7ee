package encode

import (
	"encoding/binary"
	"math"

	"shardload/internal/value"
)

// A listpack is the server's compact form of a small collection.
//
//	total bytes (4, LE) | count (2, LE) | entry... | FF
//	entry: encoding | data | size of those two, to be read backwards
//
// The hash {a: 7} is
//
//	0c 00 00 00  02 00  81 'a' 02  07 01  ff
const (
	// longestPacked keeps elements within the 12-bit string encoding, and far from 16,383 bytes,
	// where servers disagree about the backward size.
	longestPacked = 4000
)

// beginListpack leaves room for an RDB string's length and the listpack's header.
func beginListpack(dst []byte) (out []byte, start int) {
	return append(dst, rdbLength32, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), len(dst) + 5
}

// endListpack fills in the room that beginListpack left.
func endListpack(dst []byte, start, count int) []byte {
	dst = append(dst, 0xff)
	size := uint32(len(dst) - start)
	binary.BigEndian.PutUint32(dst[start-4:], size)
	binary.LittleEndian.PutUint32(dst[start:], size)
	binary.LittleEndian.PutUint16(dst[start+4:], uint16(count))
	return dst
}

// appendPacked adds an element of at most longestPacked bytes, as an integer if the server would.
func appendPacked(dst, element []byte) []byte {
	size := len(element)
	if size > 0 && element[0] <= '9' {
		if n, ok := canonicalInt(element); ok {
			return appendPackedInt(dst, n)
		}
	}
	if n := len(dst); value.IsShort(dst, element) {
		room := dst[n : n+value.ShortRoom]
		*(*[value.Short]byte)(room[1:]) = [value.Short]byte(element[:value.Short])
		room[0], room[size+1] = 0x80|byte(size), byte(size+1)
		return dst[:n+size+2]
	}
	if size < 64 {
		return append(append(append(dst, 0x80|byte(size)), element...), byte(size+1))
	}
	dst = append(append(dst, 0xe0|byte(size>>8), byte(size)), element...)
	if size += 2; size < 128 {
		return append(dst, byte(size))
	}
	return append(dst, byte(size>>7), 0x80|byte(size))
}

func appendPackedInt(dst []byte, n int64) []byte {
	switch {
	case 0 <= n && n < 128:
		return append(dst, byte(n), 1)
	case -1<<12 <= n && n < 1<<12:
		return append(dst, 0xc0|byte(n>>8)&0x1f, byte(n), 2)
	case -1<<15 <= n && n < 1<<15:
		return append(dst, 0xf1, byte(n), byte(n>>8), 3)
	case -1<<23 <= n && n < 1<<23:
		return append(dst, 0xf2, byte(n), byte(n>>8), byte(n>>16), 4)
	case -1<<31 <= n && n < 1<<31:
		return append(dst, 0xf3, byte(n), byte(n>>8), byte(n>>16), byte(n>>24), 5)
	}
	return append(binary.LittleEndian.AppendUint64(append(dst, 0xf4), uint64(n)), 9)
}

// canonicalInt reads text that an int64 prints back exactly: not "007", "+1" or "-0".
func canonicalInt(text []byte) (n int64, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > 19 || text[0] == '0' && (negative || len(text) > 1) {
		return 0, false
	}
	var size uint64
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		size = size*10 + uint64(c-'0')
	}
	if negative {
		return -int64(size), size <= -math.MinInt64
	}
	return int64(size), size <= math.MaxInt64
}
