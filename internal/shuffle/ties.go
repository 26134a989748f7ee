package shuffle

import (
	"bytes"
	"fmt"
	"hash/maphash"

	"shardload/internal/fault"
	"shardload/internal/group"
	"shardload/internal/value"
)

// Ties finds the keys whose value would depend on the order of rows that have none.
type Ties struct {
	group.Joining
	Advice string // ends the error: why the rows have no order, and how to give them one

	key  []byte
	ttl  candidate
	sole candidate            // of a string or a list
	seen map[uint64]candidate // by the hash of a field or member
}

// candidate is what has been offered for one place.
type candidate struct {
	content uint64 // a hash, or 0 if nothing has
	from    *Source
	varies  bool // the first source offered several contents
}

// offer reports whether the order of the offers matters.
func (c *candidate) offer(content uint64, from *Source) (tie bool) {
	switch {
	case c.content == 0:
		c.content, c.from = content, from
	case from != nil && from == c.from:
		c.varies = c.varies || content != c.content
	default:
		return c.varies || content != c.content
	}
	return false
}

var soleTies = map[value.Type]string{value.String: "has two values", value.List: "is a list of several rows"}

var tieSeed = maphash.MakeSeed()

func hashOf(element []byte) uint64 { return maphash.Bytes(tieSeed, element) | 1 }

// Add takes the parts of a key one after another, and those of a source together. Entries of one
// source are in order among themselves, unless it is nil.
func (t *Ties) Add(part value.Value, from *Source) error {
	if !bytes.Equal(t.key, part.Key) {
		t.key, t.ttl, t.sole = append(t.key[:0], part.Key...), candidate{}, candidate{}
		if t.seen == nil || len(t.seen) > 64 { // a map that was once large stays slow to clear
			t.seen = map[uint64]candidate{}
		}
		clear(t.seen)
	}
	if part.TTL != 0 && t.ttl.offer(uint64(part.TTL), from) {
		return t.tie("has two TTLs")
	}
	for body := part.Body; len(body) > 0 && !t.Commutes(); {
		var name, content []byte
		if name, body = value.NextElement(body); !t.Type.Paired() {
			if t.sole.offer(hashOf(name), from) {
				return t.tie(soleTies[t.Type])
			}
			continue
		}
		content, body = value.NextElement(body)
		place := hashOf(name)
		c := t.seen[place]
		if c.offer(hashOf(content), from) {
			return t.tie(fmt.Sprintf("has two values for %s", fault.Quote(name)))
		}
		t.seen[place] = c
	}
	return nil
}

func (t *Ties) tie(what string) error {
	return fault.Inputf("key %s %s, so their order matters, but %s", fault.Quote(t.key), what, t.Advice)
}
