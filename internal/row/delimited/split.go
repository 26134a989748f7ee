// Package delimited cuts text into records and records into cells: TSV, CSV and Hive text.
//
//	Plain      a⇥b "c"⇥       three strings, the last empty
//	Hive       a␁\N␁          a string, a null and an empty string
//	Doubled    "a ""b""",,""  a "b", a null and an empty string
//	Backslash  "a \"b\"",,""  the same, as Spark writes it
//
// A quote is special only at the start of a cell. A record ends at LF or CRLF outside quotes.
package delimited

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"

	"shardload/internal/row/cell"
)

// Style is a way to spell nulls and awkward bytes.
type Style uint8

// The styles, as the package comment shows them.
const (
	Plain Style = iota
	Hive
	Doubled
	Backslash
)

// Dialect is the grammar of one file.
type Dialect struct {
	Style     Style
	Delimiter byte
	Spaced    bool // spaces before a cell are no part of it; only with quotes
}

// Quoted reports whether quotes mean anything.
func (d Dialect) Quoted() bool { return d.Style >= Doubled }

// ErrUnclosedQuote means that a record ran to the end of the input.
var ErrUnclosedQuote = errors.New("a quote opens in this row and never closes")

var (
	errAfterQuote   = errors.New("text follows a closing quote, where a separator was wanted")
	errSparkQuote   = errors.New(`a quote is escaped as \", where "" was wanted: use --format spark-csv`)
	errDoubledQuote = errors.New(`a quote is escaped as "", where \" was wanted: use --format csv`)
)

// Splitter reads records. It is not safe for concurrent use.
type Splitter struct {
	Dialect
	// Limit is the most cells to make, at least 1. The last then holds the rest of the line,
	// except in a record with quotes, where the rest is dropped.
	Limit int

	unescaped []byte
}

// Next appends the cells of the first record in data, and returns the record's size with its line
// ending, and how many lines it spans. The cells are valid until the next call.
func (s *Splitter) Next(cells []cell.Cell, data []byte) (_ []cell.Cell, size, lines int, err error) {
	line, size := Line(data)
	if s.Spaced || s.Quoted() && bytes.IndexByte(line, '"') >= 0 {
		cells, size, err = s.quotedRecord(cells, data)
		return cells, size, bytes.Count(data[:size], []byte{'\n'}), err
	}
	first := len(cells)
	cells = s.split(cells, line)
	if s.Style == Hive {
		for i := first; i < len(cells); i++ {
			if string(cells[i].Data) == `\N` {
				cells[i] = cell.Cell{}
			}
		}
	}
	return cells, size, 1, nil
}

// Line is the first line of data without its ending, and its size with it.
func Line(data []byte) (line []byte, size int) {
	line, size = data, len(data)
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		line, size = data[:end], end+1
	}
	if n := len(line); n > 0 && line[n-1] == '\r' {
		line = line[:n-1]
	}
	return line, size
}

// split looks at eight bytes at a time, since cells are too short to repay a call to IndexByte.
func (s *Splitter) split(cells []cell.Cell, line []byte) []cell.Cell {
	const ones, low7 = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	pattern, left, start := ones*uint64(s.Delimiter), s.Limit-1, 0
	for at := 0; at < len(line) && left > 0; at += 8 {
		var word uint64
		if at+8 <= len(line) {
			word = binary.LittleEndian.Uint64(line[at:]) ^ pattern
		} else {
			word = ^uint64(0)
			for i := len(line) - 1; i >= at; i-- {
				word = word<<8 | uint64(line[i]^s.Delimiter)
			}
		}
		for found := ^(word&low7 + low7 | word | low7); found != 0 && left > 0; found &= found - 1 {
			end := at + bits.TrailingZeros64(found)/8
			cells = append(cells, s.bare(line[start:end]))
			start = end + 1
			left--
		}
	}
	return append(cells, s.bare(line[start:]))
}

func (s *Splitter) bare(text []byte) cell.Cell {
	if len(text) == 0 && s.Style >= Doubled {
		return cell.Cell{}
	}
	return cell.Cell{Data: text, Kind: cell.Text}
}

func (s *Splitter) quotedRecord(cells []cell.Cell, data []byte) (_ []cell.Cell, size int, err error) {
	s.unescaped = s.unescaped[:0]
	for at, count := 0, 0; ; count++ {
		for s.Spaced && at < len(data) && data[at] == ' ' {
			at++
		}
		var quoted []byte
		opens := at < len(data) && data[at] == '"'
		if opens {
			if quoted, at = s.unquote(data, at+1); at < 0 {
				return cells, len(data), ErrUnclosedQuote
			}
		}
		start := at
		for at < len(data) && data[at] != s.Delimiter && data[at] != '\n' {
			at++
		}
		text, last := data[start:at], at == len(data) || data[at] == '\n'
		if last {
			text = bytes.TrimSuffix(text, []byte{'\r'})
		}
		next := s.bare(text)
		if opens {
			next = cell.Cell{Data: quoted, Kind: cell.Text}
			if err == nil && len(text) > 0 {
				err = s.strayText(quoted, text)
			}
		}
		if count < s.Limit {
			cells = append(cells, next)
		}
		if at++; last {
			return cells, min(at, len(data)), err
		}
	}
}

// unquote reads from just after an opening quote to just after the closing one, or gives -1.
func (s *Splitter) unquote(data []byte, start int) (text []byte, end int) {
	escape, mark := byte('"'), len(s.unescaped)
	if s.Style == Backslash {
		escape = '\\'
	}
	for at, from := start, start; at < len(data); at++ {
		switch c := data[at]; {
		case c == escape && at+1 < len(data) && (data[at+1] == '"' || data[at+1] == escape):
			s.unescaped = append(s.unescaped, data[from:at]...)
			at++
			from = at
		case c == '"' && from == start:
			return data[start:at], at + 1
		case c == '"':
			s.unescaped = append(s.unescaped, data[from:at]...)
			return s.unescaped[mark:], at + 1
		}
	}
	return nil, -1
}

func (s *Splitter) strayText(quoted, stray []byte) error {
	switch {
	case s.Style == Doubled && bytes.HasSuffix(quoted, []byte{'\\'}):
		return errSparkQuote
	case s.Style == Backslash && stray[0] == '"':
		return errDoubledQuote
	}
	return errAfterQuote
}
