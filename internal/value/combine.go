package value

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"shardload/internal/fault"
)

// Combine says which content a repeated string, field or member keeps.
type Combine uint8

// The ways to combine.
const (
	Last Combine = iota
	First
	Sum
	Min
	Max
)

var combineNames = []string{"last", "first", "sum", "min", "max"}

func (c Combine) String() string { return combineNames[c] }

// UnmarshalText takes the name that --combine uses.
func (c *Combine) UnmarshalText(name []byte) error { return Named(c, combineNames, name) }

// Numeric reports whether the contents must be numbers. These ways also give one result in any order.
func (c Combine) Numeric() bool { return c >= Sum }

// Bounds limit the size of a zset or a list. The zero Bounds is no limit.
type Bounds struct {
	MaxLen   int      // the highest scores, or the newest elements; 0 is all
	MinScore *float64 // the lowest score that stays
}

// Any reports whether there is a limit.
func (b Bounds) Any() bool { return b.MaxLen > 0 || b.MinScore != nil }

// Reducer rewrites values so that each field or member is there once. The zero Reducer is ready.
type Reducer struct {
	folder Folder
	bodies [2][]byte // one for Combine's result and one for Trim's
	chosen [][]byte
	sums   []sum
	text   []byte
}

// Combine folds the repeats in v. The result's body is valid until the next call.
// For a numeric way, the reader has checked that all contents are numbers.
func (r *Reducer) Combine(t Type, how Combine, v Value) (Value, error) {
	f := &r.folder
	if f.Fold(t, v); len(f.Entries) == v.Len && (how != Sum || t == ZSet) {
		return v, nil
	}
	if how == Last || t == Set {
		return r.rebuild(0, t, v), nil
	}
	r.gather(t, how, v)
	body := r.bodies[0][:0]
	for i, e := range f.Entries {
		if t.Paired() {
			body = AppendElement(body, f.Name(e))
		}
		content, ok := r.chosen[i], true
		if how == Sum {
			r.text, ok = r.sums[i].appendTo(r.text[:0], t != ZSet)
			content = r.text
		}
		if !ok {
			return v, overflow(t, v.Key, f.Name(e), content)
		}
		body = AppendElement(body, content)
	}
	r.bodies[0], v.Body, v.Len = body, body, len(f.Entries)
	return v, nil
}

// gather sets chosen or sums for each of the folder's entries, from all of v's.
func (r *Reducer) gather(t Type, how Combine, v Value) {
	n := len(r.folder.Entries)
	r.chosen, r.sums = slices.Grow(r.chosen[:0], n)[:n], slices.Grow(r.sums[:0], n)[:n]
	clear(r.chosen)
	clear(r.sums)
	for rest := v.Body; len(rest) > 0; {
		var name, content []byte
		i := 0
		if t.Paired() {
			if name, rest = NextElement(rest); n > 1 {
				i = r.folder.index(name)
			}
		}
		content, rest = NextElement(rest)
		if how == Sum {
			r.sums[i].add(content)
		} else if r.chosen[i] == nil || how != First && beats(how, content, r.chosen[i]) {
			r.chosen[i] = content
		}
	}
}

// beats breaks a tie such as 1 and 1.0 by the text, so that the order of rows does not matter.
func beats(how Combine, a, b []byte) bool {
	order := compareNumbers(a, b)
	if how == Max {
		order = -order
	}
	return cmp.Or(order, bytes.Compare(a, b)) < 0
}

func overflow(t Type, key, name, total []byte) error {
	place := "key " + fault.Quote(key)
	if t.Paired() {
		place = fmt.Sprintf("%s in %s", fault.Quote(name), place)
	}
	return fault.Inputf("the sum for %s overflows: it is %s, and Redis holds 64-bit numbers", place, fault.Quote(total))
}

// Trim drops what lies outside bounds, which may leave nothing. The result's body is valid until the next call.
func (r *Reducer) Trim(t Type, bounds Bounds, v Value) Value {
	if bounds.MinScore == nil && (bounds.MaxLen == 0 || v.Len <= bounds.MaxLen) {
		return v
	}
	f, from := &r.folder, 0
	if f.Fold(t, v); t == ZSet {
		if scores := f.SortByScore(); bounds.MinScore != nil {
			from, _ = slices.BinarySearch(scores, *bounds.MinScore)
		}
	}
	if bounds.MaxLen > 0 {
		from = max(from, len(f.Entries)-bounds.MaxLen)
	}
	f.Entries = slices.Delete(f.Entries, 0, from)
	return r.rebuild(1, t, v)
}

// rebuild gives v the folder's entries, in the given one of the two bodies.
func (r *Reducer) rebuild(which int, t Type, v Value) Value {
	v = r.folder.rebuild(r.bodies[which][:0], t, v)
	r.bodies[which] = v.Body
	return v
}
