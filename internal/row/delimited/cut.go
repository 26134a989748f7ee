package delimited

import "bytes"

type cutState uint8

const (
	cellStart cutState = iota
	bareCell
	afterQuote // where a second quote opens the quotes again
	inQuotes
	afterEscape
)

// Cutter finds where records end in a stream that it sees once, piece by piece.
// It agrees with Splitter on every input, well formed or not.
type Cutter struct {
	Dialect
	state cutState
}

// InQuotes reports whether the stream so far ends inside a quoted cell.
func (c *Cutter) InQuotes() bool { return c.state >= inQuotes }

// Cut takes the next piece and returns the offset just past the last record that ends in it, or 0.
func (c *Cutter) Cut(piece []byte) (end int) {
	if !c.Quoted() {
		return lastNewline(piece) + 1
	}
	for at := 0; at < len(piece); {
		if c.InQuotes() {
			at += c.skipQuoted(piece[at:])
			continue
		}
		bare, _, quote := bytes.Cut(piece[at:], []byte{'"'})
		if len(bare) > 0 {
			if i := lastNewline(bare); i >= 0 {
				end = at + i + 1
			}
			c.passBare(bare)
		}
		if quote && c.state != bareCell {
			c.state = inQuotes
		}
		at += len(bare) + 1
	}
	return end
}

// lastNewline skips through a long line by IndexByte, since LastIndexByte takes one byte at a time.
func lastNewline(text []byte) int {
	const step = 512
	for len(text) > step && bytes.IndexByte(text[len(text)-step:], '\n') < 0 {
		text = text[:len(text)-step]
	}
	return bytes.LastIndexByte(text, '\n')
}

// passBare moves over text that has no quote and lies outside quotes.
func (c *Cutter) passBare(text []byte) {
	if c.Spaced {
		text = bytes.TrimRight(text, " ")
	}
	switch n := len(text); {
	case n == 0 && c.state == cellStart:
	case n > 0 && (text[n-1] == c.Delimiter || text[n-1] == '\n'):
		c.state = cellStart
	default:
		c.state = bareCell
	}
}

// skipQuoted returns how much of text lies in the open quotes, the closing one included.
func (c *Cutter) skipQuoted(text []byte) int {
	if c.Style == Doubled {
		i := bytes.IndexByte(text, '"')
		if i < 0 {
			return len(text)
		}
		c.state = afterQuote
		return i + 1
	}
	for i, b := range text {
		switch {
		case c.state == afterEscape:
			c.state = inQuotes
		case b == '\\':
			c.state = afterEscape
		case b == '"':
			c.state = bareCell
			return i + 1
		}
	}
	return len(text)
}
