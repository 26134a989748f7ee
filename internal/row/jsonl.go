package row

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shardload/internal/fault"
	"shardload/internal/row/cell"
	"shardload/internal/row/delimited"
)

// jsonTable reads one object a line. Its columns are the members that the flags name, since
// an object may leave any member out. The rest matter only to a hash of all other columns.
type jsonTable struct {
	*layout
	members *members
	lengths uint64 // bit n%64 is set if a column's name has n bytes, so most members need no search
}

func newJSONTable(opts *Options, source Source, seen *members) (*jsonTable, error) {
	names := opts.Columns
	if len(names) == 0 {
		if len(opts.Key) == 0 && opts.KeyTemplate == "" || slices.ContainsFunc(opts.references(), isNumber) {
			return nil, fault.Usagef("%s: JSON members have no positions: name them, as in --key id --value name", source.Name)
		}
		names = []string{}
		for _, name := range opts.references() {
			if name = strings.TrimSpace(name); !slices.Contains(names, name) && !source.hasPartition(name) {
				names = append(names, name)
			}
		}
	}
	l, err := newLayout(opts, source, names, JSONL)
	if err != nil {
		return nil, err
	}
	t := &jsonTable{layout: l, members: seen}
	for _, name := range l.names {
		t.lengths |= 1 << (len(name) % 64)
	}
	return t, nil
}

func (t *jsonTable) parse(w *worker, c *chunk) {
	w.cells = slices.Grow(w.cells[:0], len(t.names))[:len(t.names)]
	keepOthers := t.allOthers && len(t.opts.Columns) == 0
	exact := make([]bool, len(t.names))
	var sample [][]byte
	line := c.line
	place := func(name []byte, content cell.Cell) error {
		if line <= sampledLines && len(sample) < sampledLines*sampledNames {
			sample = append(sample, bytes.Clone(name))
		}
		if t.lengths>>(len(name)%64)&1 != 0 {
			if column := t.column(name); column != none && t.place(w, exact, column, name, content, keepOthers) {
				return nil
			}
		}
		if keepOthers && content.Kind != cell.Null {
			w.others = append(w.others, name, content.Data)
		}
		return nil
	}
	w.spellings = slices.Grow(w.spellings[:0], len(t.names))[:len(t.names)]
	clear(w.spellings)
	for data := c.data; len(data) > 0; line++ {
		text, size := delimited.Line(data)
		record := data[:size]
		if data, text = data[size:], trimName(text); len(text) == 0 {
			continue
		}
		clear(w.cells[copy(w.cells, t.constants):])
		clear(exact)
		w.others = w.others[:0]
		w.json.Reset()
		err := errNotObject
		if text[0] == '{' && len(text) > 1 {
			err = w.json.Each(text, place)
		}
		if err != nil {
			err = fmt.Errorf("row %s: %w", fault.Quote(text), err)
		} else if err = w.store(t.layout, c, line); err != nil && t.lacksMember(w) {
			err = fmt.Errorf("row %s: %w", fault.Quote(text), err) // which shows a misspelt name
		}
		if err != nil && !c.reject(t.opts, line, record, err) {
			break
		}
	}
	w.others = w.others[:0]
	t.members.add(t.layout, w.spellings, sample)
}

// lacksMember reports whether the row is without a member that every row needs.
func (t *jsonTable) lacksMember(w *worker) bool {
	isNull := func(column int) bool { return column != none && w.cells[column].Kind == cell.Null }
	return slices.ContainsFunc(t.key, isNull) || isNull(t.field) || isNull(t.score)
}

var errNotObject = errors.New("wanted one whole JSON object on each line (jq -c '.[]' makes them from an array, jq -c . from indented objects)")

// column finds a member's column: by its exact name, or else whatever the letter case.
func (t *jsonTable) column(name []byte) int {
	found := none
	for i, column := range t.names {
		if string(name) == column {
			return i
		}
		if bytes.EqualFold(name, []byte(column)) {
			found = i
		}
	}
	return found
}

// place puts a member in its column, unless one with the exact name is there. A member that
// loses its place so is an ordinary other one.
func (t *jsonTable) place(w *worker, exact []bool, column int, name []byte, content cell.Cell, keepOthers bool) bool {
	isExact := string(name) == t.names[column]
	if exact[column] && !isExact {
		return false
	}
	if held := w.cells[column]; keepOthers && !exact[column] && held.Kind != cell.Null && column >= len(t.constants) {
		w.others = append(w.others, w.spellings[column], held.Data)
	}
	w.cells[column], w.spellings[column], exact[column] = content, name, isExact
	return true
}
