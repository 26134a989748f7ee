package row

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"shardload/internal/fault"
	"shardload/internal/row/cell"
	"shardload/internal/row/delimited"
)

// textTable is how to read the records of one text source.
type textTable struct {
	*layout
	dialect   delimited.Dialect
	header    []string // a record that equals it is no row
	openEnded bool     // the last column is the rest of the line
}

func (t *textTable) parse(w *worker, c *chunk) {
	w.splitter.Dialect, w.splitter.Limit = t.dialect, t.width+1
	if t.openEnded {
		w.splitter.Limit = t.width
	}
	w.cells = append(w.cells[:0], t.constants...)
	first := len(t.constants)
	plain := t.openEnded && t.header == nil && t.decode == nil && !t.opts.Remove && !t.opts.Numeric
	for data := c.data; len(data) > 0; {
		if plain {
			if data, c.line = t.storePlain(w, c, data, c.line); len(data) == 0 {
				return
			}
		}
		w.json.Reset()
		cells, size, lines, err := w.splitter.Next(w.cells[:first], data)
		w.cells = cells
		switch count := len(cells) - first; {
		case err != nil:
		case count < t.width || count > t.width && t.exact:
			err = t.widthError(data[:size])
		case t.header != nil && isHeader(cells[first:], t.header):
		case len(cells[first].Data) == 0 && isBlank(data[:size], t.dialect):
		default:
			err = w.store(t.layout, c, c.line)
		}
		if err != nil && !t.refuse(c, c.line, data[:size], err) {
			return
		}
		data, c.line = data[size:], c.line+int64(lines)
	}
}

// refuse deals with a record that gave an error, and reports whether to go on.
func (t *textTable) refuse(c *chunk, line int64, record []byte, cause error) bool {
	if errors.Is(cause, delimited.ErrUnclosedQuote) { // it has swallowed any number of rows
		c.err = fault.Inputf("%s:%d: %w", c.batch.Source, line, cause)
		return false
	}
	return isBlank(record, t.dialect) || c.reject(t.opts, line, record, cause)
}

// isBlank reports whether a record holds only separators and space, as a spreadsheet's empty row does.
func isBlank(record []byte, dialect delimited.Dialect) bool {
	for _, b := range record {
		if b != dialect.Delimiter && b != ' ' && b != '\t' && b != '\r' && b != '\n' && (b != '"' || !dialect.Quoted()) {
			return false
		}
	}
	return true
}

// isHeader finds the headers that joining files leaves among the rows.
func isHeader(cells []cell.Cell, header []string) bool {
	for i, name := range header {
		if len(cells[i].Data) < len(name) || !bytes.EqualFold(trimName(cells[i].Data), []byte(name)) {
			return false
		}
	}
	return true
}

func trimName(name []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(name, []byte("\ufeff"))) }

var separatorHints = []struct {
	separator  byte
	name, flag string
}{
	{'\t', "tabs", "--delimiter tab"},
	{1, "ctrl-A", "--format hive"},
	{';', "semicolons", "--format csv --delimiter semicolon"},
	{',', "commas", "--format csv"},
	{'|', "bars", "--delimiter bar"},
	{' ', "spaces", "--delimiter space"},
}

func (t *textTable) widthError(record []byte) error {
	splitter := delimited.Splitter{Dialect: t.dialect, Limit: maxColumns + 1}
	cells, _, _, _ := splitter.Next(nil, record)
	record = bytes.TrimRight(record, "\r\n")
	found := fmt.Sprintf("%d columns", len(cells))
	if len(cells) == 1 {
		found = "1 column"
	}
	return fmt.Errorf("row %s has %s, wanted %d%s", fault.Quote(record), found, t.width, t.widthHint(record, len(cells)))
}

func (t *textTable) widthHint(record []byte, count int) string {
	switch {
	case count > t.width && t.named:
		return fmt.Sprintf(": does a cell hold an unquoted %s?", fault.Quote([]byte{t.dialect.Delimiter}))
	case count > t.width:
		return ": pick columns with --key and --value"
	case count > 1:
		return ""
	}
	return separatorHint(record, t.dialect.Delimiter)
}

// separatorHint says what a line that did not split seems to be.
func separatorHint(line []byte, delimiter byte) string {
	switch {
	case bytes.IndexByte(line, 0) >= 0:
		return ": it holds NUL bytes, so it may be binary, or UTF-16 with no BOM"
	case strings.HasPrefix(string(line[:min(2, len(line))]), `{"`):
		return ": it looks like JSON, which needs --format jsonl"
	}
	for _, hint := range separatorHints {
		if hint.separator != delimiter && bytes.IndexByte(line, hint.separator) >= 0 {
			return fmt.Sprintf(": if %s separate the columns, give %s", hint.name, hint.flag)
		}
	}
	return ""
}
