package row

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"

	"shardload/internal/fault"
	"shardload/internal/row/cell"
	"shardload/internal/value"
)

// Hive's separators inside an array or map.
const (
	hiveItem  = 2
	hiveEntry = 3
)

// gather lists the elements of the record's entries.
func (w *worker) gather(l *layout) error {
	if l.vector != none {
		if err := w.packVector(l); err != nil {
			return err
		}
	}
	switch {
	case l.spread && !l.allOthers && len(l.values) == 1 && l.isMap(w.cells[l.values[0]]):
		return w.expand(l, w.cells[l.values[0]])
	case l.spread:
		return w.addFields(l)
	case l.field != none && w.cells[l.field].Kind == cell.Null:
		return fmt.Errorf("the field in %s is null", l.label(l.field))
	case l.values == nil: // only in remove mode
		if l.field != none {
			w.elements = append(w.elements, w.cells[l.field].Data)
		}
		return nil
	case len(l.values) > 1:
		return w.addEntry(l, w.object(l))
	}
	c := w.cells[l.values[0]]
	if l.expands && (c.Kind == cell.Nested || l.hive && c.Kind == cell.Text) {
		return w.expand(l, c)
	}
	return w.addEntry(l, c)
}

func (l *layout) isMap(c cell.Cell) bool {
	if l.hive && c.Kind == cell.Text { // Hive writes an empty map as no text at all
		return len(c.Data) == 0 || bytes.IndexByte(c.Data, hiveEntry) >= 0
	}
	return c.Kind == cell.Nested && c.Data[0] == '{'
}

// addFields makes a field of each value column, and of each JSON member that no flag names.
func (w *worker) addFields(l *layout) error {
	for i, column := range l.values {
		c, name := &w.cells[column], l.fieldNames[i]
		switch {
		case c.Kind == cell.Null:
		case len(name) > 0:
			w.elements = append(w.elements, name, c.Data)
		case len(c.Data) > 0:
			return fmt.Errorf("%s holds %s but has no name in the header: pick the fields with --value",
				l.label(column), fault.Quote(c.Data))
		}
	}
	if l.allOthers {
		w.elements = append(w.elements, w.others...)
	}
	if l.decode == nil {
		return nil
	}
	var err error
	for i := 1; i < len(w.elements) && err == nil; i += 2 {
		if l.vector == none || string(w.elements[i-1]) != l.names[l.vector] {
			w.elements[i], err = w.decode(l, cell.Cell{Data: w.elements[i], Kind: cell.Text})
		}
	}
	return err
}

// addEntry adds a value, with the record's field or score if the type has one.
func (w *worker) addEntry(l *layout, c cell.Cell) error {
	if c.Kind == cell.Null {
		return nil
	}
	content, err := w.decode(l, c)
	switch {
	case err != nil:
		return err
	case l.opts.Remove || !l.opts.Type.Paired():
		w.elements = append(w.elements, content)
	case l.field != none:
		w.elements = append(w.elements, w.cells[l.field].Data, content)
	case l.score != none:
		score, err := w.scoreText(l, l.score, w.cells[l.score].Data)
		w.elements = append(w.elements, content, score)
		return err
	default:
		return fmt.Errorf("%s in %s is not a map of members to scores: give --score", fault.Quote(content), l.label(l.values[0]))
	}
	return nil
}

// expand adds an entry for each element of an array, or each entry of a map.
func (w *worker) expand(l *layout, c cell.Cell) error {
	isMap := l.isMap(c) && l.opts.Type.Paired() && l.score == none
	if !isMap && !l.hive && l.isMap(c) { // a struct, as the member or element
		return w.addEntry(l, c)
	}
	return w.each(l, c, isMap, func(name []byte, item cell.Cell) (err error) {
		var content []byte
		switch {
		case !isMap:
			return w.addEntry(l, item)
		case l.opts.Remove:
			w.elements = append(w.elements, name)
			return nil
		case item.Kind == cell.Null:
			return nil
		case l.opts.Type == value.ZSet:
			content, err = w.scoreText(l, l.values[0], item.Data)
		default:
			content, err = w.decode(l, item)
		}
		w.elements = append(w.elements, name, content)
		return err
	})
}

// each visits the items of an array or map, in JSON or in Hive's text.
func (w *worker) each(l *layout, c cell.Cell, isMap bool, visit func([]byte, cell.Cell) error) error {
	if !l.hive {
		return w.json.Each(c.Data, visit)
	}
	if len(c.Data) == 0 {
		return nil
	}
	for text := range bytes.SplitSeq(c.Data, []byte{hiveItem}) {
		var name []byte
		if isMap {
			name, text, _ = bytes.Cut(text, []byte{hiveEntry})
		}
		item := cell.Cell{Data: text, Kind: cell.Text}
		if string(text) == `\N` {
			item = cell.Cell{}
		}
		if err := visit(name, item); err != nil {
			return err
		}
	}
	return nil
}

// object joins the value columns that are not null into a JSON object. It is null if all are.
func (w *worker) object(l *layout) cell.Cell {
	start := len(w.scratch)
	w.scratch = append(w.scratch, '{')
	for i, column := range l.values {
		if c := w.cells[column]; c.Kind != cell.Null {
			w.scratch = appendMember(w.scratch, len(w.scratch) > start+1, l.fieldNames[i], c)
		}
	}
	if len(w.scratch) == start+1 {
		return cell.Cell{}
	}
	w.scratch = append(w.scratch, '}')
	return cell.Cell{Data: w.scratch[start:], Kind: cell.Nested}
}

func appendMember(object []byte, follows bool, name []byte, content cell.Cell) []byte {
	if follows {
		object = append(object, ',')
	}
	return content.AppendJSON(append(cell.AppendQuoted(object, name), ':'))
}

var errNotVector = errors.New("wanted an array of numbers that fit a float32, such as [0.5,1]")

// packVector replaces the vector's cell by its float32 bytes.
func (w *worker) packVector(l *layout) error {
	c, start := &w.cells[l.vector], len(w.scratch)
	if len(c.Data) == 0 {
		*c = cell.Cell{}
		return nil
	}
	err := w.each(l, *c, false, func(name []byte, item cell.Cell) error {
		number, err := strconv.ParseFloat(string(item.Data), 32)
		if err != nil || name != nil {
			return errNotVector
		}
		w.scratch = binary.LittleEndian.AppendUint32(w.scratch, math.Float32bits(float32(number)))
		return nil
	})
	if err != nil {
		return fmt.Errorf("vector %s in %s: %w", fault.Quote(c.Data), l.label(l.vector), errNotVector)
	}
	*c = cell.Cell{Data: w.scratch[start:], Kind: cell.Binary}
	return nil
}

var decoders = map[string]func(out, text []byte) ([]byte, error){
	"hex": hex.AppendDecode, "base64": base64.StdEncoding.AppendDecode,
}

// decode undoes --encoding. Binary cells are bytes already.
func (w *worker) decode(l *layout, c cell.Cell) (_ []byte, err error) {
	if l.decode == nil || c.Kind == cell.Binary {
		return c.Data, nil
	}
	start := len(w.scratch)
	if w.scratch, err = l.decode(w.scratch, c.Data); err != nil {
		return nil, fmt.Errorf("value %s is not %s", fault.Quote(c.Data), l.opts.Encoding)
	}
	return w.scratch[start:], nil
}
