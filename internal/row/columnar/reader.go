// Package columnar reads Parquet files as rows of cells.
//
// One goroutine calls Reader.Next, which decodes pages and copies whole rows into a block. Any
// goroutine may then turn a block into cells with a Cursor, which is the larger part of the work.
// A block lists each row's selected columns, and a nested column lists each of its leaves:
//
//	flat column  value
//	nested leaf  size (4, LE) | value...
//	value        repetition level | definition level | if not null: bits (8, LE) | bytes
//
// bits is a number, or else the count of the bytes.
package columnar

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"shardload/internal/fault"
)

// Magic starts every Parquet file: its mark, then the first field of a page header or footer.
const Magic = "PAR1\x15"

// Reader reads one file. Call Select before Next, and Close at the end.
type Reader struct {
	file    *parquet.File
	maxRow  int
	checker checker
	halves  []bool  // for each leaf of the file, whether it is a FLOAT16, which the library takes for bytes
	columns []*node // selected, in the file's order
	leaves  []*leafReader

	nextGroup int
	rowsLeft  int64 // in the current row group
}

// Open reads the footer. A row or page of more than maxRow bytes will be an error.
func Open(file io.ReaderAt, size int64, maxRow int) (_ *Reader, err error) {
	defer catch(&err)
	if err := checkFooter(file, size); err != nil {
		return nil, fmt.Errorf("not a whole Parquet file: %w", err)
	}
	opened, err := parquet.OpenFile(file, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("not a whole Parquet file: %w", err)
	}
	r := &Reader{file: opened, maxRow: maxRow, checker: checker{file: file, maxPage: maxRow}}
	for _, element := range opened.Metadata().Schema {
		if element.Type.Valid && element.NumChildren.V == 0 {
			_, isHalf := element.LogicalType.Value.(*format.Float16Type)
			r.halves = append(r.halves, isHalf)
		}
	}
	return r, nil
}

// catch turns a panic into an error: that is how the library meets some damaged files.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("damaged Parquet data: %v", cause)
	}
}

// Names lists the top-level columns.
func (r *Reader) Names() []string {
	names := []string{}
	for _, column := range r.file.Root().Columns() {
		names = append(names, column.Name())
	}
	return names
}

// Rows is how many rows the footer promises.
func (r *Reader) Rows() int64 { return r.file.NumRows() }

// Select adds column i of Names to those that are read. With rawItems, the binary items of
// an array or map are quoted byte for byte, not as base64.
func (r *Reader) Select(i int, rawItems bool) (err error) {
	defer catch(&err)
	column := r.file.Root().Columns()[i]
	n, err := r.newNode(column)
	if err != nil {
		return fmt.Errorf("column %s: %w", fault.Quote(column.Name()), err)
	}
	n.position = i
	if rawItems {
		n.quoteItemsRaw()
	}
	r.columns = append(r.columns, n)
	return nil
}

// Next appends rows to block until it has size bytes. After the last row it returns io.EOF.
func (r *Reader) Next(block []byte, size int) (_ []byte, rows int64, err error) {
	defer catch(&err)
	for ; len(block) < size; rows++ {
		for r.rowsLeft <= 0 {
			if err := r.openGroup(); err != nil {
				return block, rows, err
			}
		}
		r.rowsLeft--
		limit := len(block) + r.maxRow
		for _, leaf := range r.leaves {
			if block, err = leaf.appendRow(block, limit); err != nil {
				return nil, 0, leaf.explain(err)
			}
		}
	}
	return block, rows, nil
}

func (r *Reader) openGroup() error {
	for _, leaf := range r.leaves {
		if leaf.pages == nil {
			continue
		}
		if err := leaf.refill(); !errors.Is(err, io.EOF) {
			return leaf.explain(errors.Join(errors.New("it does not end with its row group"), err))
		}
	}
	r.Close()
	if r.nextGroup == len(r.file.RowGroups()) {
		return io.EOF
	}
	group, about := r.file.RowGroups()[r.nextGroup], &r.file.Metadata().RowGroups[r.nextGroup]
	if r.nextGroup, r.rowsLeft = r.nextGroup+1, group.NumRows(); r.rowsLeft == 0 {
		return nil
	}
	open := 0
	for _, leaf := range r.leaves {
		values, err := r.checker.chunk(leaf.column, &about.Columns[leaf.column.Index()].MetaData)
		if err != nil {
			return leaf.explain(err)
		}
		if open += values; open > maxOpenValues {
			return fmt.Errorf("one page of each column makes more than the limit of %d values: write the file with smaller pages", maxOpenValues)
		}
		leaf.pages = group.ColumnChunks()[leaf.column.Index()].Pages()
	}
	return nil
}

// Close gives the library its buffers back. Blocks stay valid.
func (r *Reader) Close() {
	for _, leaf := range r.leaves {
		if leaf.pages != nil {
			parquet.Release(leaf.page)
			_ = leaf.pages.Close() // it only frees memory
			leaf.pages, leaf.page, leaf.values = nil, nil, nil
		}
	}
}

// leafReader reads one leaf column of the current row group.
type leafReader struct {
	column   *parquet.Column
	flat     bool
	hasBytes bool
	defined  int // the definition level of a value that is not null

	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
	unread []parquet.Value
	buffer [64]parquet.Value
}

func (l *leafReader) explain(err error) error {
	if errors.Is(err, io.EOF) {
		err = errors.New("it ends before its last row")
	}
	return fmt.Errorf("column %s: %w", fault.Quote(l.column.Path()[0]), err)
}

// refill makes sure that a value is unread.
func (l *leafReader) refill() error {
	for len(l.unread) == 0 {
		if l.values == nil {
			page, err := l.pages.ReadPage()
			if err != nil {
				return err
			}
			parquet.Release(l.page)
			l.page, l.values = page, page.Values()
		}
		n, err := l.values.ReadValues(l.buffer[:])
		if l.unread = l.buffer[:n]; errors.Is(err, io.EOF) || n == 0 && err == nil {
			l.values = nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

var errLongRow = errors.New("a row is longer than the limit")

func (l *leafReader) appendRow(block []byte, limit int) ([]byte, error) {
	if len(l.unread) == 0 {
		if err := l.refill(); err != nil {
			return nil, err
		}
	}
	if l.flat {
		if block = l.appendValue(block); len(block) > limit {
			return nil, errLongRow
		}
		return block, nil
	}
	start := len(block)
	block = append(block, 0, 0, 0, 0)
	for more := true; more; more = len(l.unread) > 0 && l.unread[0].RepetitionLevel() > 0 {
		if block = l.appendValue(block); len(block) > limit {
			return nil, errLongRow
		}
		if err := l.refill(); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	binary.LittleEndian.PutUint32(block[start:], uint32(len(block)-start-4))
	return block, nil
}

func (l *leafReader) appendValue(block []byte) []byte {
	v := &l.unread[0]
	l.unread = l.unread[1:]
	block = append(block, byte(v.RepetitionLevel()), byte(v.DefinitionLevel()))
	switch {
	case v.DefinitionLevel() < l.defined:
		return block
	case l.hasBytes:
		data := v.ByteArray()
		return append(binary.LittleEndian.AppendUint64(block, uint64(len(data))), data...)
	}
	return binary.LittleEndian.AppendUint64(block, v.Uint64())
}
