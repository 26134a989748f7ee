package row

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"shardload/internal/fault"
	"shardload/internal/row/cell"
	"shardload/internal/row/delimited"
)

// The header must be among a source's first lines.
const (
	maxTitleLines = 100
	maxHeadBytes  = 4 << 20
)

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

// newTextTable works out how to read a source, and passes over its header.
// The table is nil if there is an error or nothing but blank lines.
func newTextTable(opts *Options, source Source, format string, h *head) (*textTable, error) {
	t := &textTable{dialect: dialectOf(opts, format, h.nextLine())}
	var wanted, names []string
	for _, column := range opts.references() {
		if isName(column) && len(opts.Columns) == 0 && !source.hasPartition(column) {
			wanted = append(wanted, column)
		}
	}
	if wanted != nil || opts.Header && !opts.Split {
		var err error
		if names, err = t.findHeader(h, source, wanted, opts.Delimiter == ""); names == nil {
			return nil, err
		}
		t.header = names
	}
	if len(opts.Columns) > 0 {
		names = nil
		for _, name := range opts.Columns {
			names = append(names, strings.TrimSpace(name))
		}
		if len(t.header) != len(names) {
			t.header = names
		}
	}
	defaultForm := len(opts.references()) == 0 && t.dialect.Style == delimited.Plain
	var err error
	if t.layout, err = newLayout(opts, source, names, format); err != nil {
		return nil, err
	}
	t.openEnded = defaultForm && t.width > 1 && !t.named
	return t, nil
}

// findHeader passes over the first row that holds the wanted names, and settles the dialect.
func (t *textTable) findHeader(h *head, source Source, wanted []string, anyDelimiter bool) ([]string, error) {
	var firstRow []byte
	for tried := 0; tried < maxTitleLines; {
		line := h.nextLine()
		if len(line) == 0 {
			break
		}
		if !isBlank(line, t.dialect) {
			if text, _ := delimited.Line(line); bytes.IndexByte(text, '\r') >= 0 && !bytes.HasSuffix(line, []byte{'\n'}) {
				return nil, fault.Inputf("%s: %w", source.Name, errOnlyCR)
			}
			if names := t.tryHeader(h, line, wanted, anyDelimiter); names != nil {
				return names, readError(source, h.failure())
			}
			if tried++; firstRow == nil {
				firstRow, _ = delimited.Line(line)
			}
		}
		h.skip(line)
	}
	if err := readError(source, h.err); err != nil || firstRow == nil {
		return nil, err
	}
	return nil, fault.Inputf("%s: found no header with the columns %s; the first row is %s (--columns names the columns of a file that has no header)",
		source.Name, listNames(wanted), fault.Quote(firstRow))
}

// failure is the read error, if it left nothing more to parse.
func (h *head) failure() error {
	if len(h.data) > 0 || errors.Is(h.err, io.EOF) {
		return nil
	}
	return h.err
}

// tryHeader passes over the next record and returns its names, if it is the header in some dialect.
func (t *textTable) tryHeader(h *head, line []byte, wanted []string, anyDelimiter bool) []string {
	style := max(t.dialect.Style, delimited.Doubled)
	dialects := []delimited.Dialect{t.dialect, {Style: style, Delimiter: t.dialect.Delimiter}}
	if anyDelimiter {
		for _, delimiter := range []byte(",;\t|") {
			dialects = append(dialects, delimited.Dialect{Style: style, Delimiter: delimiter})
		}
	}
	for i, dialect := range dialects {
		if i > 1 && bytes.IndexByte(line, dialect.Delimiter) < 0 {
			continue
		}
		cells, text, err := h.record(dialect)
		names := make([]string, len(cells))
		for i, c := range cells {
			names[i] = string(trimName(c.Data))
		}
		if err == nil && !slices.ContainsFunc(wanted, func(name string) bool { return matchName(names, name) == nil }) {
			t.dialect = dialect
			h.skip(text)
			return names
		}
	}
	return nil
}
