// Package workload generates the rows of the benchmark and the demo, as TSV and
// as the commands that redis-cli --pipe would be fed.
//
// Each row is a pure function of its key's number and its own, so that any
// amount can be streamed, in any order, in constant memory.
package workload

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"math/bits"
	"strconv"
)

// Revision is part of every cached file's name. Raise it when the rows change.
const Revision = 1

// A Shape is a number of keys of one type. Its rows look like these:
//
//	string  user:00000000007  {"ctr":0.12345,"clicks":123,"seg":"4567"}
//	hash    user:00000000007  feat_03   0.12345
//	zset    user:00000000007  0.123456  item:1234567
//	others  user:00000000007  item:1234567
type Shape struct {
	Type   string
	Prefix string
	Keys   int
	Rows   int // of each key

	Bytes    int  // if not 0, a string is that many random letters
	Integers bool // members are integers
	Skewed   bool // key number k has Rows/(k+1) rows, and at least one
}

// The benchmark's data.
var (
	Hashes  = Shape{Type: "hash", Prefix: "user:", Keys: 400_000, Rows: 20}
	ZSets   = Shape{Type: "zset", Prefix: "user:", Keys: 100_000, Rows: 50}
	Sets    = Shape{Type: "set", Prefix: "user:", Keys: 100_000, Rows: 50}
	Lists   = Shape{Type: "list", Prefix: "user:", Keys: 100_000, Rows: 50}
	Strings = Shape{Type: "string", Prefix: "user:", Keys: 3_000_000, Rows: 1}
)

// Times is the shape with factor times as many keys.
func (s Shape) Times(factor float64) Shape {
	s.Keys = max(1, int(float64(s.Keys)*factor))
	return s
}

// String can be part of a file's name.
func (s Shape) String() string {
	name := fmt.Sprintf("%s-%x-%dx%d", s.Type, s.Prefix, s.Keys, s.Rows)
	if s.Bytes > 0 || s.Integers || s.Skewed {
		name += fmt.Sprintf("-%d-%t-%t", s.Bytes, s.Integers, s.Skewed)
	}
	return fmt.Sprintf("%s-r%d", name, Revision)
}

func (s Shape) rowsOf(key int) int {
	if s.Skewed {
		return max(s.Rows/(key+1), 1)
	}
	return s.Rows
}

// AppendKey appends the name of key number key.
func (s Shape) AppendKey(dst []byte, key int) []byte {
	return appendDigits(append(dst, s.Prefix...), uint64(key), 11)
}

// Cells is a row's columns after the key. Its zero value is ready to be filled, again and again.
type Cells struct {
	First, Second []byte // Second is empty unless the row is of a hash or a zset
}

// Fill sets c to row number row of key number key.
func (s Shape) Fill(c *Cells, key, row int) {
	random := mix(uint64(key)<<24 + uint64(row) + 1)
	// The stride shares no factor with the ten million items, so a key's members differ.
	item := mix(^uint64(key))%1e7 + uint64(row)*6_180_339
	first, second := c.First[:0], c.Second[:0]
	switch {
	case s.Bytes > 0:
		for ; len(first) < s.Bytes; random = mix(random) {
			first = strconv.AppendUint(first, random, 36)
		}
		first = first[:s.Bytes]
	case s.Integers:
		first = strconv.AppendUint(first, item%1e7, 10)
	case s.Type == "string":
		first = appendDigits(append(first, `{"ctr":0.`...), random, 5)
		first = strconv.AppendUint(append(first, `,"clicks":`...), random>>20%1000, 10)
		first = append(appendDigits(append(first, `,"seg":"`...), random>>40, 4), `"}`...)
	case s.Type == "hash":
		first = appendDigits(append(first, "feat_"...), uint64(row), max(2, len(strconv.Itoa(row))))
		second = appendDigits(append(second, "0."...), random, 5)
	case s.Type == "zset":
		first = appendDigits(append(first, "0."...), random, 6)
		second = appendDigits(append(second, "item:"...), item, 7)
	default:
		first = appendDigits(append(first, "item:"...), item, 7)
	}
	c.First, c.Second = first, second
}

// WriteTSV writes the rows key by key, in order.
func (s Shape) WriteTSV(w io.Writer) error {
	return s.writeRows(w, func(yield func(key, row int) bool) {
		for key := range s.Keys {
			for row := range s.rowsOf(key) {
				if !yield(key, row) {
					return
				}
			}
		}
	})
}

// WriteShuffledTSV writes the same rows in a fixed random order. The shape must not be Skewed.
func (s Shape) WriteShuffledTSV(w io.Writer) error {
	return s.writeRows(w, func(yield func(key, row int) bool) {
		for i := range s.Keys * s.Rows {
			if n := permute(i, s.Keys*s.Rows); !yield(n/s.Rows, n%s.Rows) {
				return
			}
		}
	})
}

func (s Shape) writeRows(w io.Writer, order iter.Seq2[int, int]) error {
	out := bufio.NewWriterSize(w, 1<<20)
	var cells Cells
	var line []byte
	for key, row := range order {
		s.Fill(&cells, key, row)
		line = append(append(s.AppendKey(line[:0], key), '\t'), cells.First...)
		if len(cells.Second) > 0 {
			line = append(append(line, '\t'), cells.Second...)
		}
		if _, err := out.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}

// appendDigits appends the last width digits of n.
func appendDigits(dst []byte, n uint64, width int) []byte {
	dst = append(dst, make([]byte, width)...)
	for i := range width {
		dst[len(dst)-1-i] = '0' + byte(n%10)
		n /= 10
	}
	return dst
}

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// permute maps [0, size) onto itself. Each step can be undone within the next
// power of two, and a result past size is permuted again.
func permute(n, size int) int {
	width := bits.Len(uint(size))
	mask := uint64(1)<<width - 1
	for x := uint64(n); ; {
		for range 3 {
			x = (x*0x9e3779b97f4a7c15 + 1) & mask
			x ^= x >> (width/2 + 1)
		}
		if x < uint64(size) {
			return int(x)
		}
	}
}
