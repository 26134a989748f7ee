package compare

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"shardload/internal/fault"
	"shardload/internal/readback"
	"shardload/internal/value"
)

// entry is a string's value, a list's element, a member with any score, or a field with its content.
type entry struct {
	name, content []byte
	score         float64
}

func (e entry) equal(other entry) bool {
	return bytes.Equal(e.name, other.name) && bytes.Equal(e.content, other.content) && e.score == other.score
}

// split lists the entries of a body.
func split(entries []entry, t value.Type, body []byte) []entry {
	for len(body) > 0 {
		var e entry
		if e.name, body = value.NextElement(body); t.Paired() {
			e.content, body = value.NextElement(body)
		}
		if t == value.ZSet {
			e.score, _ = value.ParseScore(e.content)
			e.content = nil
		}
		entries = append(entries, e)
	}
	return entries
}

// arrange lists the entries that a load would have stored.
func (c *checker) arrange(v value.Value) {
	scores := c.opts.Encode.Arrange(&c.folder, v)
	c.want = c.want[:0]
	for i, folded := range c.folder.Entries {
		e := entry{name: c.folder.Name(folded)}
		if c.opts.Encode.Type == value.ZSet {
			e.score = scores[i]
		} else {
			e.content = c.folder.Content(folded)
		}
		c.want = append(c.want, e)
	}
}

func (c *checker) report(kind string, key []byte, detail string, on readback.Found) {
	c.problems = append(c.problems, Problem{kind, string(key), detail, on.Addr})
}

func (c *checker) checkKey(want value.Value, got readback.Found) {
	key := c.opts.usersKey(want.Key)
	switch c.arrange(want); {
	case got.Missing && len(c.want) == 0:
	case got.Missing:
		c.report(Missing, key, "", got)
	case got.Unread != "":
		c.report(Different, key, fmt.Sprintf("is a %s, wanted a %s", got.Unread, c.opts.Encode.Type), got)
	default:
		c.got = split(c.got[:0], got.Type, got.Body)
		if detail := cmp.Or(c.difference(got.Type), ttlDifference(want, got)); detail != "" {
			c.report(Different, key, detail, got)
		}
	}
}

func (c *checker) checkBucket(want value.Value, got readback.Found) {
	c.want, c.got = split(c.want[:0], value.Hash, want.Body), c.got[:0]
	if got.Unread != "" && len(c.want) == 0 {
		c.report(Extra, want.Key, "", got)
	} else if got.Unread == "" && !got.Missing {
		c.got = split(c.got, value.Hash, got.Body)
	}
	pair(c.want, c.got, func(wanted, found *entry) bool {
		switch {
		case found == nil:
			c.report(Missing, wanted.name, "", got)
		case wanted == nil && c.opts.Census != nil:
			c.report(Extra, found.name, "", got)
		case wanted != nil:
			if detail := cmp.Or(c.stringDifference(wanted.content, found.content), ttlDifference(want, got)); detail != "" {
				c.report(Different, wanted.name, detail, got)
			}
		}
		return true
	})
}

func ttlDifference(want value.Value, got readback.Found) string {
	switch {
	case want.TTL > 0 && got.TTL == 0:
		return "has no TTL, wanted one"
	case want.TTL == 0 && got.TTL > 0:
		return "has a TTL, wanted none"
	}
	return ""
}

// difference describes the first way in which c.got is not c.want, if there is one.
func (c *checker) difference(t value.Type) (detail string) {
	switch {
	case t == value.String:
		return c.stringDifference(c.want[0].name, c.got[0].name)
	case slices.EqualFunc(c.want, c.got, entry.equal):
		return ""
	case t == value.List:
		for i := range min(len(c.want), len(c.got)) {
			if !c.want[i].equal(c.got[i]) {
				return fmt.Sprintf("element %d %s", i, contrast(c.want[i].name, c.got[i].name))
			}
		}
		return fmt.Sprintf("has length %d, wanted %d", len(c.got), len(c.want))
	}
	noun := "member"
	if t == value.Hash {
		noun = "field"
	}
	pair(c.want, c.got, func(want, got *entry) bool {
		switch {
		case got == nil:
			detail = fmt.Sprintf("lacks the %s %s", noun, fault.Quote(want.name))
		case want == nil:
			detail = fmt.Sprintf("has the extra %s %s", noun, fault.Quote(got.name))
		case want.score != got.score:
			detail = fmt.Sprintf("member %s has the score %v, wanted %v", fault.Quote(want.name), got.score, want.score)
		case !bytes.Equal(want.content, got.content):
			detail = fmt.Sprintf("field %s %s", fault.Quote(want.name), contrast(want.content, got.content))
		}
		return detail == ""
	})
	return detail
}

func (c *checker) stringDifference(want, got []byte) string {
	if space := c.opts.Space; space != nil && space.Compress != "" {
		var err error
		if c.plain, err = space.AppendPlain(c.plain[:0], got); err != nil {
			return err.Error()
		}
		got = c.plain
	}
	if bytes.Equal(want, got) {
		return ""
	}
	return contrast(want, got)
}

// contrast quotes two texts, from near where they part if that is far in.
func contrast(want, got []byte) string {
	const lead = 40
	same := 0
	for same < min(len(want), len(got)) && want[same] == got[same] {
		same++
	}
	if same <= lead {
		return fmt.Sprintf("is %s, wanted %s", fault.Quote(got), fault.Quote(want))
	}
	return fmt.Sprintf("is %s from byte %d on, wanted %s", fault.Quote(got[same:]), same, fault.Quote(want[same:]))
}

// pair sorts both lists and visits each name, with nil for the side that lacks it, while visit returns true.
func pair(want, got []entry, visit func(want, got *entry) bool) {
	byName := func(a, b entry) int { return bytes.Compare(a.name, b.name) }
	slices.SortFunc(want, byName)
	slices.SortFunc(got, byName)
	for more := true; more && len(want)+len(got) > 0; {
		switch {
		case len(got) == 0 || len(want) > 0 && byName(want[0], got[0]) < 0:
			more, want = visit(&want[0], nil), want[1:]
		case len(want) == 0 || byName(want[0], got[0]) > 0:
			more, got = visit(nil, &got[0]), got[1:]
		default:
			more, want, got = visit(&want[0], &got[0]), want[1:], got[1:]
		}
	}
}
