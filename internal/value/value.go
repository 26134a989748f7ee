// Package value is the form that data has between parsing and encoding.
//
// A value is a key and a body. The body holds the entries that the key's rows gave, in input order
// and with their repeats, so that joining two parts of a key is appending one body to the other.
// An entry is one element or two, and an element is a uvarint length and that many bytes:
//
//	string  value            set   member          list  element
//	hash    field, value     zset  member, score (as text that ParseScore takes)
//
// The rows "u1⇥city⇥Oslo" and "u1⇥n⇥7" of a hash give the key "u1" with two entries:
//
//	04 c i t y  04 O s l o  01 n  01 7
package value

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// MaxBody is the most that one key may hold. A key is kept whole until its write is confirmed.
const MaxBody = 1 << 30

// Type is a Redis data type.
type Type uint8

// The five types.
const (
	String Type = iota
	Hash
	Set
	ZSet
	List
)

var typeNames = []string{"string", "hash", "set", "zset", "list"}

// String is the name that --type and the TYPE command use.
func (t Type) String() string { return typeNames[t] }

// MarshalText gives the type's name.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText takes a type's name.
func (t *Type) UnmarshalText(name []byte) error { return Named(t, typeNames, name) }

// Named sets choice to the place of name among names, in any letter case.
func Named[T ~uint8](choice *T, names []string, name []byte) error {
	i := slices.Index(names, strings.ToLower(string(name)))
	if i < 0 {
		return fmt.Errorf("%q is not one of %s", name, strings.Join(names, ", "))
	}
	*choice = T(i)
	return nil
}

// Paired reports whether an entry of this type has two elements.
func (t Type) Paired() bool { return t == Hash || t == ZSet }

// Value is a key with all or some of its entries. Its slices belong to whoever handed it over.
type Value struct {
	Key  []byte
	Body []byte
	Len  int   // entries in Body, repeats included
	Rows int   // input rows that gave them
	TTL  int64 // milliseconds, from the last row that had one; 0 if none had
	Line int64 // where the first row stands in its source, from 1

	block *block // in which Body may lie
	_     int64  // at 88 bytes, copies of a Value cost the reducer a tenth more CPU for short strings
}

// Join appends a later part of the same key, growing v.Body.
func (v *Value) Join(later Value) {
	v.Body = append(v.Body, later.Body...)
	v.Len += later.Len
	v.Rows += later.Rows
	if later.TTL != 0 {
		v.TTL = later.TTL
	}
}

// AppendElement adds one element to a body.
func AppendElement(body, element []byte) []byte {
	if n := len(body); IsShort(body, element) {
		room := body[n : n+ShortRoom]
		room[0] = byte(len(element))
		*(*[Short]byte)(room[1:]) = [Short]byte(element[:Short])
		return body[:n+1+len(element)]
	}
	return append(binary.AppendUvarint(body, uint64(len(element))), element...)
}

// Most elements are short, and copying Short bytes whatever their length is faster than a call to copy
// (BenchmarkTSV in row, BenchmarkDumps in encode). ShortRoom also holds a byte on either side.
const (
	Short     = 16
	ShortRoom = Short + 2
)

// IsShort reports whether element can be appended to dst by such a copy.
func IsShort(dst, element []byte) bool {
	return len(element) <= Short && cap(element) >= Short && cap(dst)-len(dst) >= ShortRoom
}

// NextElement splits the first element from a body that is not empty.
func NextElement(body []byte) (element, rest []byte) {
	size, start := int(body[0]), 1
	if size >= 0x80 {
		long, width := binary.Uvarint(body)
		size, start = int(long), width
	}
	return body[start : start+size], body[start+size:]
}
