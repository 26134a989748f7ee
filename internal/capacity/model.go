// Package capacity estimates the memory that values will take on servers, and finds what is free there.
//
// A Model follows the server's own structures and its allocator's size classes. Survey gives each
// master's Model and free memory, and a Tally adds values up for each of them.
package capacity

import (
	"math"
	"math/bits"
	"strconv"

	"shardload/internal/value"
)

// Outline is all that a value's memory depends on.
type Outline struct {
	Key     int // bytes
	Expires bool
	Entries float64
	Longest int     // of the elements that the server's limits apply to
	Packed  float64 // mean bytes of an entry in a listpack
	Loose   float64 // mean bytes of an entry's own strings in a hash table
	Width   int     // bytes of the widest integer, if all names are integers; else 0
}

// Model is the way in which one server stores one type. It is not safe for concurrent use.
type Model struct {
	Type   value.Type
	Limits value.Limits
	Lean   bool // keys and fields share an allocation with their values: Redis 8.2 and Valkey 8.1 on

	folder value.Folder
}

// Outline measures what the server will keep of v.
func (m *Model) Outline(v value.Value, expires bool) Outline {
	f := &m.folder
	f.Fold(m.Type, v)
	o := Outline{Key: len(v.Key), Expires: expires, Entries: float64(len(f.Entries)), Longest: f.LongestName}
	integers := true
	for _, e := range f.Entries {
		name := f.Name(e)
		packed, width := packedSize(name)
		integers, o.Width = integers && width > 0, max(o.Width, width)
		loose := textSize(len(name))
		switch m.Type {
		case value.Hash:
			content, _ := packedSize(f.Content(e))
			packed, o.Longest = packed+content, max(o.Longest, f.LongestContent)
			if loose += textSize(len(f.Content(e))); m.Lean && len(name)+len(f.Content(e)) < 120 {
				loose = allocated(float64(len(name) + len(f.Content(e)) + 6))
			}
		case value.ZSet:
			score, _ := packedSize(f.Content(e))
			packed += min(score, 24)
		}
		o.Packed += packed / o.Entries
		o.Loose += loose / o.Entries
	}
	if !integers {
		o.Width = 0
	}
	return o
}

// Bytes is the memory that a key takes, with its share of the server's tables.
func (m *Model) Bytes(o Outline) float64 {
	const object, expiry = 16, 8
	slot, header := m.slot(), float64(object)
	if m.Lean {
		header += float64(o.Key + 3)
	}
	if o.Expires {
		if slot *= 2; m.Lean {
			header += expiry
		}
	}
	if !m.Lean {
		slot += textSize(o.Key)
	}
	inline := header + float64(o.Longest+4)
	switch {
	case m.Type != value.String:
		return slot + allocated(header) + m.collection(o)
	case o.Width > 0:
		return slot + allocated(header)
	case inline <= 64:
		return slot + allocated(inline)
	}
	return slot + allocated(header) + textSize(o.Longest)
}

// slot is what an item costs in a hash table that is two thirds full.
func (m *Model) slot() float64 {
	if m.Lean {
		return 17
	}
	return 38
}

func (m *Model) collection(o Outline) float64 {
	const table, skipList, quickList, node = 100, 700, 40, 48
	l, n := m.Limits, o.Entries
	listpack := allocated(7 + n*o.Packed)
	within := func(entries, longest int) bool { return n <= float64(entries) && o.Longest <= longest }
	switch {
	case m.Type == value.Set && o.Width > 0 && n <= float64(l.IntSetEntries):
		return allocated(8 + n*float64(o.Width))
	case m.Type == value.Hash && within(l.HashEntries, l.HashValue),
		m.Type == value.Set && within(l.SetEntries, l.SetValue),
		m.Type == value.ZSet && within(l.ZSetEntries, l.ZSetValue):
		return listpack
	case m.Type == value.ZSet && m.Lean:
		return table + skipList + n*(m.slot()+o.Loose+40)
	case m.Type == value.ZSet:
		return table + skipList + n*(m.slot()+o.Loose+54)
	case m.Type != value.List:
		return table + n*(m.slot()+o.Loose)
	}
	perNode := float64(l.ListSize)
	if l.ListSize <= 0 {
		perNode = math.Floor(float64(int(2048)<<min(-l.ListSize, 5)) / o.Packed)
	}
	if perNode = max(perNode, 1); n > perNode {
		return quickList + n/perNode*(node+allocated(7+perNode*o.Packed))
	}
	if l.SetEntries == 0 { // before Redis 7.2 even a short list has nodes
		return quickList + node + listpack
	}
	return listpack
}

// allocated rounds up as jemalloc does: to 8 bytes, and from 64 on to four sizes for each doubling.
func allocated(size float64) float64 {
	n := uint64(math.Ceil(max(size, 1)))
	step := uint64(1) << max(3, bits.Len64(n-1)-3)
	return float64((n + step - 1) / step * step)
}

// textSize is the memory of a string of its own, with its header and terminator.
func textSize(length int) float64 {
	switch {
	case length < 32:
		return allocated(float64(length + 2))
	case length < 256:
		return allocated(float64(length + 4))
	}
	return allocated(float64(length + 6))
}

// packedSize is an element's size in a listpack and, if it is stored as an integer, in an intset.
func packedSize(element []byte) (size float64, width int) {
	n, ok := integer(element)
	if !ok {
		if len(element) < 64 {
			return float64(len(element) + 2), 0
		}
		return float64(len(element) + 4), 0
	}
	switch needed := bits.Len64(uint64(max(n, ^n))) + 1; {
	case n >= 0 && n < 128:
		return 2, 2
	case needed <= 13:
		return 3, 2
	case needed <= 16:
		return 4, 2
	case needed <= 32:
		return float64(2 + (needed+7)/8), 4
	}
	return 10, 8
}

func integer(text []byte) (int64, bool) {
	if len(text) == 0 || len(text) > 20 || text[0] == '0' && len(text) > 1 {
		return 0, false
	}
	for i, c := range text { // spares ParseInt the allocation of an error
		if c-'0' > 9 && (i > 0 || c != '-') {
			return 0, false
		}
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	return n, err == nil
}
