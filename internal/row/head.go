package row

import (
	"io"
	"slices"

	"shardload/internal/row/cell"
	"shardload/internal/row/delimited"
)

// maxHeadBytes is the most that is held while looking at one line.
const maxHeadBytes = 4 << 20

// head holds the start of a source while its header is looked for.
type head struct {
	rest io.Reader
	data []byte // read and not yet passed over
	line int64  // of data's first byte
	err  error  // from rest
}

// more reads once, and reports whether that was allowed.
func (h *head) more() bool {
	if h.err != nil || len(h.data) >= maxHeadBytes {
		return false
	}
	h.data = slices.Grow(h.data, 1024)
	var n int
	n, h.err = h.rest.Read(h.data[len(h.data):cap(h.data)])
	h.data = h.data[:len(h.data)+n]
	return true
}

// record reads until data holds a whole record, if it can, and returns that.
func (h *head) record(dialect delimited.Dialect) (cells []cell.Cell, text []byte, err error) {
	cutter := delimited.Cutter{Dialect: dialect}
	for seen := 0; cutter.Cut(h.data[seen:]) == 0; {
		if seen = len(h.data); !h.more() {
			break
		}
	}
	splitter := delimited.Splitter{Dialect: dialect, Limit: maxColumns}
	cells, size, _, err := splitter.Next(nil, h.data)
	return cells, h.data[:size], err
}

// nextLine is the next line, with its ending. It is empty at the end of the source.
func (h *head) nextLine() []byte {
	_, text, _ := h.record(delimited.Dialect{Delimiter: '\n'})
	return text
}

func (h *head) skip(text []byte) { h.data, h.line = h.data[len(text):], h.line+countLines(text) }

// Read gives all that has not been skipped.
func (h *head) Read(p []byte) (int, error) {
	switch {
	case len(h.data) > 0:
		n := copy(p, h.data)
		h.data = h.data[n:]
		return n, nil
	case h.err != nil:
		return 0, h.err
	}
	return h.rest.Read(p)
}
