package claim

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"shardload/internal/value"
)

// mark is what a claim says of the rows that a reducer has for a key.
type mark struct {
	owner       string
	part, parts int // the owner's --part; 0 of 0 if it has none
	entries     int
	digest      uint64
	last        bool // the owner's input ended in this key, and so may have been cut off in it
}

const markFormat = "%s %d/%d %d %x %t"

func (m mark) String() string {
	return fmt.Sprintf(markFormat, m.owner, m.part, m.parts, m.entries, m.digest, m.last)
}

func parseMark(text string) (m mark, ok bool) {
	_, err := fmt.Sscanf(text, markFormat, &m.owner, &m.part, &m.parts, &m.entries, &m.digest, &m.last)
	return m, err == nil
}

// claim is a mark of our own.
type claim struct {
	mark
	key   string
	field string
	// leading holds the digest of no entry, of the first, of the first two, and so on.
	leading []uint64
}

// mostLeading bounds what a claim keeps. A twin that is cut off beyond it passes for a rival.
const mostLeading = 1 << 12

// digestEntries ignores the order of the entries, in which two attempts of a task may differ.
func (c *claim) digestEntries(t value.Type, body []byte) {
	for len(body) > 0 {
		if len(c.leading) < mostLeading {
			c.leading = append(c.leading, c.digest)
		}
		_, rest := value.NextElement(body)
		if t.Paired() {
			_, rest = value.NextElement(rest)
		}
		c.digest += xxhash.Sum64(body[:len(body)-len(rest)])
		body = rest
	}
}

// clashes reports whether other can be neither a twin with the same rows nor one that was cut off.
func (c *claim) clashes(other mark) bool {
	switch {
	case other.owner == c.owner:
		return false
	case c.parts > 0 && c.parts == other.parts && c.part == other.part:
		return c.last && c.entries < other.entries
	case c.parts > 0 && c.parts == other.parts:
		return true
	case other.last && other.entries < len(c.leading) && other.digest == c.leading[other.entries]:
		return false
	}
	return c.digest != other.digest
}
