// Package shuffle writes and reads routed lines: values in a form that a plain shuffle and a byte
// sort bring to the right reducer, ordered by slot, key and position in the input.
//
// A line is printable ASCII in three fields. The token names the partition. The sort key is unique.
//
//	header    token ⇥ !shardload1 source             ⇥ who the source is, and its flags (marks.go)
//	data      token ⇥ slot key ␣ source serial       ⇥ a part of the key's value (payload.go)
//	bundle    token ⇥ slot ␣ source serial           ⇥ several data lines (bundle.go)
//	trailer   token ⇥ ~shardload1 source             ⇥ the counts of what it wrote here
//
// The slot is three digits, and a digit is one of the 64 characters from 0 to o. The source and the
// serial, which counts the source's lines in this partition, are numbers: a digit that says how
// many digits follow, so that they sort by value. The first row of source 0, "foo⇥bar", in slot 12182:
//
//	000⇥2nFfoo 00⇥@#bar
//
// A Writer makes the lines of one source, and a Reader takes the sorted lines of one partition.
// Neither is safe for concurrent use. docs/routed-lines.md has the whole format.
package shuffle

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"math/bits"

	"shardload/internal/route"
)

// MaxPartitions is the most partitions that a job may have: one for each slot.
const MaxPartitions = route.Slots

const (
	tokenSize = 3
	slotSize  = 3
	maxDigits = 11

	// longestKey is the most that an escaped key may take of a sort key. A longer one travels in
	// the payload, which can be cut into pieces, and its hash stands in for it.
	longestKey = 200
	hashedKey  = "%%"
)

// token is the text that Hadoop's KeyFieldBasedPartitioner and Spark's hash of a String both send
// to the partition. Their hash of three characters is a number in base 31, plus that of "000".
func token(partition, partitions int) [tokenSize]byte {
	const hashOfZeros = '0' * (31*31 + 31 + 1)
	v := (partition + partitions - hashOfZeros%partitions) % partitions
	return [...]byte{'0' + byte(v/31/31), '0' + byte(v/31%31), '0' + byte(v%31)}
}

func appendSlot(dst []byte, slot int) []byte {
	return append(dst, '0'+byte(slot>>12), '0'+byte(slot>>6&63), '0'+byte(slot&63))
}

func appendNumber(dst []byte, n uint64) []byte {
	digits := (bits.Len64(n) + 5) / 6
	dst = append(dst, '0'+byte(digits))
	for shift := 6 * (digits - 1); shift >= 0; shift -= 6 {
		dst = append(dst, '0'+byte(n>>(shift&63)&63))
	}
	return dst
}

// nextNumber splits a number from text. The rest is nil if there is none.
func nextNumber(text []byte) (n uint64, rest []byte) {
	if len(text) == 0 {
		return 0, nil
	}
	digits := int(text[0] - '0')
	if digits > maxDigits || digits >= len(text) {
		return 0, nil
	}
	for _, c := range text[1 : 1+digits] {
		if c-'0' > 63 {
			return 0, nil
		}
		n = n<<6 | uint64(c-'0')
	}
	return n, text[1+digits:]
}

// appendEscaped adds a key that cannot stand as it is: with %xx for awkward bytes, or else its hash.
func appendEscaped(dst, key []byte) (line []byte, hashed bool) {
	line = dst
	for i, c := range key {
		if keyBytes.has(c) {
			line = append(line, c)
		} else {
			line = hex.AppendEncode(append(line, '%'), key[i:i+1])
		}
		if len(line)-len(dst) > longestKey {
			sum := sha256.Sum256(key)
			return hex.AppendEncode(append(dst, hashedKey...), sum[:16]), true
		}
	}
	return line, false
}

// appendUnescaped undoes appendEscaped for a key that was not hashed.
func appendUnescaped(dst, text []byte) (key []byte, ok bool) {
	for {
		at := bytes.IndexByte(text, '%')
		if at < 0 {
			return append(dst, text...), true
		}
		if at+3 > len(text) {
			return dst, false
		}
		var err error
		if dst, err = hex.AppendDecode(append(dst, text[:at]...), text[at+1:at+3]); err != nil {
			return dst, false
		}
		text = text[at+3:]
	}
}

// fields splits a line that has no newline.
func fields(line []byte) (sortKey, payload []byte, ok bool) {
	if len(line) <= tokenSize || line[tokenSize] != '\t' {
		return nil, nil, false
	}
	line = line[tokenSize+1:]
	end := bytes.IndexByte(line, '\t')
	if end <= slotSize || end+1 == len(line) {
		return nil, nil, false
	}
	return line[:end], line[end+1:], true
}

// position is a data line's sort key, taken apart.
type position struct {
	key            []byte // as it stands in the line
	source, serial uint64
}

func (p *position) parse(sortKey []byte) bool {
	end := bytes.IndexByte(sortKey, ' ')
	if end <= slotSize {
		return false
	}
	var rest []byte
	p.key = sortKey[slotSize:end]
	p.source, rest = nextNumber(sortKey[end+1:])
	p.serial, rest = nextNumber(rest)
	return rest != nil && len(rest) == 0
}

// Recognize reports whether a stream that begins so is routed lines, though perhaps unsorted or
// cut off. The beginning should hold the first line, or 512 bytes of it.
func Recognize(beginning []byte) bool {
	line, _, whole := bytes.Cut(beginning, []byte{'\n'})
	if len(line) <= tokenSize || line[tokenSize] != '\t' || len(bytes.Trim(line[:tokenSize], tokenDigits)) > 0 {
		return false
	}
	rest := line[tokenSize+1:]
	if bytes.HasPrefix(rest, []byte("!"+product)) || bytes.HasPrefix(rest, []byte("~"+product)) {
		return true
	}
	// A header that was cut off. Sort may have given it a newline, but nothing follows.
	if bytes.HasPrefix([]byte("!"+product), rest) && (!whole || len(rest) > 1 && len(beginning) == len(line)+1) {
		return true
	}
	var at position
	sortKey, payload, ok := fields(line)
	if ok && isBundle(sortKey) {
		sortKey, _, _ = bytes.Cut(payload, []byte{'\t'})
	}
	if !ok || !at.parse(sortKey) {
		return false
	}
	key, ok := appendUnescaped(nil, at.key)
	return bytes.HasPrefix(at.key, []byte(hashedKey)) || ok && bytes.HasPrefix(sortKey, appendSlot(nil, route.Slot(key)))
}

const tokenDigits = "0123456789:;<=>?@ABCDEFGHIJKLMN"
