package columnar

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"shardload/internal/row/cell"
)

type shape uint8

const (
	scalarShape shape = iota
	structShape
	listShape    // one repeated child
	mapShape     // one repeated child, which holds a key and a value
	wrapperShape // the repeated group that stands between a list and its element
)

// node is a column of the schema, at any depth. Nodes do not change once they are selected.
type node struct {
	name     []byte
	shape    shape
	repeated bool
	children []*node
	position int // among the top-level columns

	repetition, definition byte // its levels
	firstLeaf, endLeaf     int

	hasBytes bool
	print    printer
	doubt    func(bits uint64, data []byte) bool // nil if every value can be printed right
	raw      bool
}

func (n *node) flat() bool { return n.shape == scalarShape && !n.repeated }

func (r *Reader) newNode(column *parquet.Column) (n *node, err error) {
	n = &node{
		name: []byte(column.Name()), repeated: column.Repeated(), firstLeaf: len(r.leaves),
		repetition: byte(column.MaxRepetitionLevel()), definition: byte(column.MaxDefinitionLevel()),
	}
	if column.Leaf() {
		kind := column.Type().Kind()
		n.hasBytes = kind == parquet.ByteArray || kind == parquet.FixedLenByteArray || kind == parquet.Int96
		r.leaves = append(r.leaves, &leafReader{
			column: column, flat: column.Depth() == 1 && !n.repeated, hasBytes: n.hasBytes, defined: int(n.definition),
		})
		n.endLeaf = len(r.leaves)
		calendar := calendarOf(r.file, kind)
		n.doubt = calendar.doubt(column.Type())
		n.print, err = printerOf(column.Type(), r.halves[column.Index()], calendar)
		return n, err
	}
	for _, inner := range column.Columns() {
		child, err := r.newNode(inner)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	n.shape, n.endLeaf = structShape, len(r.leaves)
	annotation := logicalType(column.Type())
	if _, isVariant := annotation.(*format.VariantType); isVariant || len(n.children) == 0 {
		return nil, errors.New("a variant or an empty group cannot be stored: leave it out with --value")
	}
	if only := n.children[0]; len(n.children) == 1 && only.repeated {
		n.annotate(annotation, only)
	}
	return n, nil
}

// annotate follows the backward-compatibility rules of Parquet's LogicalTypes.md.
func (n *node) annotate(annotation format.LogicalTypeValue, only *node) {
	switch annotation.(type) {
	case *format.MapType:
		if len(only.children) == 2 && only.children[0].flat() {
			n.shape = mapShape
		} else {
			n.shape = listShape // keys that are no text, or no values: a list of entries
		}
	case *format.ListType:
		n.shape = listShape
		name := string(only.name)
		if len(only.children) == 1 && !only.children[0].repeated && name != "array" && name != string(n.name)+"_tuple" {
			only.shape = wrapperShape
		}
	}
}

func (n *node) quoteItemsRaw() {
	n.raw = true
	if n.shape == listShape || n.shape == mapShape {
		n.children[0].raw = true
		for _, item := range n.children[0].children {
			item.raw = n.shape == mapShape || n.children[0].shape == wrapperShape
		}
	}
}

// Cursor turns rows of blocks into cells. The zero Cursor is ready. It is not safe for concurrent use.
type Cursor struct {
	leaves  [][]byte // what is left of each leaf in this row
	out     []byte
	scratch []byte
	doubted bool // whether a value of this row failed its node's doubt
}

// Row sets the selected columns' cells from the block's first row, and returns the other rows.
// The cells are valid until the next call. After ErrOldTimestamp the other rows can still be read.
func (c *Cursor) Row(r *Reader, block []byte, cells []cell.Cell) (rest []byte, err error) {
	defer catch(&err) // leaves that disagree about their levels
	c.out, c.doubted = c.out[:0], false
	c.leaves = slices.Grow(c.leaves[:0], len(r.leaves))[:len(r.leaves)]
	for _, n := range r.columns {
		if n.flat() {
			cells[n.position], c.out, block = c.scalar(n, c.out, block)
			continue
		}
		for i := n.firstLeaf; i < n.endLeaf; i++ {
			end := 4 + binary.LittleEndian.Uint32(block)
			c.leaves[i], block = block[4:end], block[end:]
		}
		cells[n.position] = cell.Cell{}
		if start := len(c.out); n.repeated || c.present(n) {
			c.value(n)
			cells[n.position] = cell.Cell{Data: c.out[start:], Kind: cell.Nested}
		}
	}
	if c.doubted {
		return block, ErrOldTimestamp
	}
	return block, nil
}

// scalar reads one value of a leaf. Text that has to be made is appended to out.
func (c *Cursor) scalar(n *node, out, values []byte) (_ cell.Cell, grown, rest []byte) {
	if values[1] < n.definition {
		return cell.Cell{}, out, values[2:]
	}
	bits, rest := binary.LittleEndian.Uint64(values[2:]), values[10:]
	var data []byte
	if n.hasBytes {
		data, rest = rest[:bits], rest[bits:]
	}
	if n.print.text == nil {
		return cell.Cell{Data: data, Kind: n.print.kind}, out, rest
	}
	if n.doubt != nil && n.doubt(bits, data) {
		c.doubted = true
	}
	grown = n.print.text(out, bits, data)
	made := cell.Cell{Data: grown[len(out):], Kind: n.print.kind}
	if last := grown[len(grown)-1]; last == 'N' || last == 'y' { // NaN and Infinity are not JSON
		made.Kind = cell.Text
	}
	return made, grown, rest
}

// present reports whether n comes next. If it does not, it passes over the gap in each of n's leaves.
func (c *Cursor) present(n *node) bool {
	if c.leaves[n.firstLeaf][1] >= n.definition {
		return true
	}
	for i := n.firstLeaf; i < n.endLeaf; i++ {
		c.leaves[i] = c.leaves[i][2:]
	}
	return false
}

// value writes, as JSON, a node that is repeated or known to be present.
func (c *Cursor) value(n *node) {
	if n.repeated {
		c.repeat(n, '[', ']', (*Cursor).instance)
	} else {
		c.instance(n)
	}
}

func (c *Cursor) valueOrNull(n *node) {
	if n.repeated || c.present(n) {
		c.value(n)
	} else {
		c.out = append(c.out, "null"...)
	}
}

func (c *Cursor) repeat(n *node, opener, closer byte, write func(*Cursor, *node)) {
	c.out = append(c.out, opener)
	for more := c.present(n); more; {
		write(c, n)
		next := c.leaves[n.firstLeaf]
		if more = len(next) > 0 && next[0] >= n.repetition; more {
			c.out = append(c.out, ',')
		}
	}
	c.out = append(c.out, closer)
}

func (c *Cursor) instance(n *node) {
	switch n.shape {
	case scalarShape:
		item := c.item(n)
		if n.raw && item.Kind == cell.Binary {
			item.Kind = cell.Text
		}
		c.out = item.AppendJSON(c.out)
	case listShape:
		c.value(n.children[0])
	case wrapperShape:
		c.valueOrNull(n.children[0])
	case mapShape:
		c.repeat(n.children[0], '{', '}', (*Cursor).entry)
	case structShape:
		c.out = append(c.out, '{')
		start := len(c.out)
		for _, member := range n.children {
			if member.repeated || c.present(member) {
				if len(c.out) > start {
					c.out = append(c.out, ',')
				}
				c.out = append(cell.AppendQuoted(c.out, member.name), ':')
				c.value(member)
			}
		}
		c.out = append(c.out, '}')
	}
}

func (c *Cursor) entry(pair *node) {
	c.out = append(cell.AppendQuoted(c.out, c.item(pair.children[0]).Data), ':')
	c.valueOrNull(pair.children[1])
}

func (c *Cursor) item(n *node) (item cell.Cell) {
	item, c.scratch, c.leaves[n.firstLeaf] = c.scalar(n, c.scratch[:0], c.leaves[n.firstLeaf])
	return item
}
