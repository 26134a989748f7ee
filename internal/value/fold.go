package value

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"
)

// Folder reduces a value to the entries that the server will hold. It reuses its buffers, and
// points into the body of the last value that it folded. The zero Folder is ready.
type Folder struct {
	// Entries is the result: each field or member once, where it first appeared, with its last content.
	Entries []Entry
	// LongestName and LongestContent are the sizes of the longest elements among Entries.
	LongestName, LongestContent int

	body   []byte
	seen   []uint32 // open addressing: an index into Entries plus 1
	ranks  []uint64
	merged []uint64
	scores []float64
	spare  []Entry
}

// Entry locates one entry in the folded body.
type Entry struct{ name, nameEnd, content, contentEnd uint32 }

var foldSeed = maphash.MakeSeed()

// Name is an entry's first element: a string's value, a field, a member or a list element.
func (f *Folder) Name(e Entry) []byte { return f.body[e.name:e.nameEnd] }

// Content is an entry's second element: a field's value or a member's score.
func (f *Folder) Content(e Entry) []byte { return f.body[e.content:e.contentEnd] }

// Fold sets Entries from v.
func (f *Folder) Fold(t Type, v Value) {
	f.split(t.Paired(), v)
	switch {
	case t == String && v.Len > 1:
		f.Entries = append(f.Entries[:0], f.Entries[v.Len-1])
	case t != List && v.Len > 1:
		f.dropRepeats()
	}
	var name, content uint32
	for _, e := range f.Entries {
		name, content = max(name, e.nameEnd-e.name), max(content, e.contentEnd-e.content)
	}
	f.LongestName, f.LongestContent = int(name), int(content)
}

// Compact returns v without the entries that later ones replace, in a new body.
func (f *Folder) Compact(t Type, v Value) Value {
	f.Fold(t, v)
	return f.rebuild(nil, t, v)
}

// rebuild gives v a body of Entries, appended to body.
func (f *Folder) rebuild(body []byte, t Type, v Value) Value {
	for _, e := range f.Entries {
		if body = AppendElement(body, f.Name(e)); t.Paired() {
			body = AppendElement(body, f.Content(e))
		}
	}
	v.Body, v.Len = body, len(f.Entries)
	return v
}

func (f *Folder) split(paired bool, v Value) {
	f.body = v.Body
	f.Entries = slices.Grow(f.Entries[:0], v.Len)[:v.Len]
	var at uint32
	for i := range f.Entries {
		var e Entry
		e.name, at = elementAt(v.Body, at)
		e.nameEnd = at
		if paired {
			e.content, at = elementAt(v.Body, at)
			e.contentEnd = at
		}
		f.Entries[i] = e
	}
}

// elementAt is NextElement for offsets. It is small enough to be inlined.
func elementAt(body []byte, at uint32) (start, end uint32) {
	var size uint32
	for shift := 0; ; shift += 7 {
		c := body[at]
		at++
		size |= uint32(c&0x7f) << (shift & 31)
		if c < 0x80 {
			return at, at + size
		}
	}
}

func (f *Folder) dropRepeats() {
	size := 2 << bits.Len(uint(len(f.Entries)))
	if size <= 1024 {
		size *= 2 // a sparse table has few collisions, and a small one is free to clear
	}
	f.seen = slices.Grow(f.seen[:0], size)[:size]
	clear(f.seen)
	seen, kept, mask := f.seen, f.Entries[:0], uint64(size-1)
	for _, e := range f.Entries {
		name := f.Name(e)
		at := maphash.Bytes(foldSeed, name) & mask
		for seen[at] != 0 && !bytes.Equal(f.Name(kept[seen[at]-1]), name) {
			at = (at + 1) & mask
		}
		if seen[at] != 0 {
			kept[seen[at]-1] = e
			continue
		}
		kept = append(kept, e)
		seen[at] = uint32(len(kept))
	}
	f.Entries = kept
}

// index finds a name among Entries, as dropRepeats left them.
func (f *Folder) index(name []byte) int {
	mask := uint64(len(f.seen) - 1)
	at := maphash.Bytes(foldSeed, name) & mask
	for !bytes.Equal(f.Name(f.Entries[f.seen[at]-1]), name) {
		at = (at + 1) & mask
	}
	return int(f.seen[at] - 1)
}
