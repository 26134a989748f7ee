package row

import (
	"bytes"
	"slices"
	"strings"

	"shardload/internal/fault"
	"shardload/internal/row/delimited"
	"shardload/internal/value"
)

// maxTitleLines is how many rows that are not blank may stand above the header.
const maxTitleLines = 100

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
		if names, err = t.findHeader(h, source, newHeaderTest(opts, source, wanted)); names == nil {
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
	t.openEnded = defaultForm && t.width > 1 && len(opts.Columns) == 0
	return t, nil
}

// headerTest tells the header from the titles above it.
type headerTest struct {
	wanted       []string
	anyDelimiter bool
	oneColumn    bool // is enough to make a row
}

func newHeaderTest(opts *Options, source Source, wanted []string) headerTest {
	keyAlone := opts.Remove && opts.Type == value.String
	return headerTest{wanted, opts.Delimiter == "", keyAlone || len(source.partition) > 0}
}

func (test headerTest) passes(names []string) bool {
	return (test.oneColumn || strings.Join(names[1:], "") != "") &&
		!slices.ContainsFunc(test.wanted, func(name string) bool { return matchName(names, name) == nil })
}

// findHeader passes over the first row that holds the wanted names, and settles the dialect.
func (t *textTable) findHeader(h *head, source Source, test headerTest) ([]string, error) {
	var firstRow []byte
	for tried := 0; tried <= maxTitleLines; {
		line := h.nextLine()
		if len(line) == 0 {
			break
		}
		if !isBlank(line, t.dialect) {
			if text, _ := delimited.Line(line); bytes.IndexByte(text, '\r') >= 0 && !bytes.HasSuffix(line, []byte{'\n'}) {
				return nil, fault.Inputf("%s: %w", source.Name, errOnlyCR)
			}
			if names := t.tryHeader(h, line, test); names != nil {
				return names, nil
			}
			if tried++; firstRow == nil {
				firstRow, _ = delimited.Line(line)
			}
			if test.wanted == nil { // with no name to look for, a later row could as well be data
				return nil, fault.Inputf("%s:%d: the header %s names only one column: if it is a title, "+
					"give --key by name, and the header will be found", source.Name, h.line, fault.Quote(firstRow))
			}
		}
		h.skip(line)
	}
	if err := readError(source, h.err); err != nil || firstRow == nil {
		return nil, err
	}
	hint := "--columns names the columns of a file that has no header"
	if bytes.HasPrefix(firstRow, []byte(`{"`)) {
		hint = "JSON needs --format jsonl"
	}
	return nil, fault.Inputf("%s: found no header with the columns %s; the first row is %s (%s)",
		source.Name, listNames(test.wanted), fault.Quote(firstRow), hint)
}

// tryHeader passes over the next record and returns its names, if it is the header in some dialect.
func (t *textTable) tryHeader(h *head, line []byte, test headerTest) []string {
	style := max(t.dialect.Style, delimited.Doubled)
	dialects := []delimited.Dialect{t.dialect, {Style: style, Delimiter: t.dialect.Delimiter}}
	if test.anyDelimiter {
		for _, delimiter := range []byte(",;\t|") {
			dialects = append(dialects, delimited.Dialect{Style: style, Delimiter: delimiter})
		}
	}
	for i, dialect := range dialects {
		if i > 1 && bytes.IndexByte(line, dialect.Delimiter) < 0 {
			continue
		}
		dialect.Spaced = isSpaced(line, dialect)
		cells, text, err := h.record(dialect)
		names := make([]string, len(cells))
		for i, c := range cells {
			names[i] = string(trimName(c.Data))
		}
		if err == nil && len(text) < maxHeadBytes && test.passes(names) {
			t.dialect = dialect
			h.skip(text)
			return names
		}
	}
	return nil
}

// isSpaced reports whether a space follows every delimiter of a header, as in "id, name, city".
func isSpaced(line []byte, dialect delimited.Dialect) bool {
	count := bytes.Count(line, []byte{dialect.Delimiter})
	return dialect.Quoted() && count > 0 && count == bytes.Count(line, []byte{dialect.Delimiter, ' '})
}
