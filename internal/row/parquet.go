package row

import (
	"errors"
	"io"
	"os"
	"slices"

	"shardload/internal/fault"
	"shardload/internal/row/cell"
	"shardload/internal/row/columnar"
	"shardload/internal/value"
)

// parquetTable reads the columns of a Parquet file that play a part. A row's number stands for its line.
type parquetTable struct {
	*layout
	reader *columnar.Reader
}

func (f *feeder) feedParquet(source Source, stream io.Reader) error {
	file, isFile := stream.(*os.File)
	var info os.FileInfo
	if isFile {
		info, _ = file.Stat()
	}
	if info == nil || !info.Mode().IsRegular() {
		return fault.Usagef("%s: Parquet is read from its end, so it must be a plain file, not a pipe or an archive", source.Name)
	}
	reader, err := columnar.Open(file, info.Size(), MaxRow)
	if err != nil {
		return fault.Inputf("%s: %w", source.Name, err)
	}
	defer reader.Close()
	table, err := newParquetTable(f.opts, source, reader)
	if err != nil {
		return err
	}
	parse := table.parse
	for line := int64(1); ; {
		c, err := receive(f.ctx, f.free)
		if err != nil {
			return err
		}
		var rows int64
		c.data, rows, err = reader.Next(c.data, chunkSize*3/4)
		c.line, c.parse, c.batch.Source, c.large = line, parse, source.Name, len(c.data) > largeChunk
		line += rows
		if err != nil {
			f.meter.advanceTo(info.Size())
		} else {
			f.meter.advanceTo(int64(float64(info.Size()) * min(1, float64(line-1)/float64(max(1, reader.Rows())))))
		}
		if err := f.send(c); err != nil {
			return err
		}
		if err != nil {
			return readError(source, err)
		}
	}
}

func newParquetTable(opts *Options, source Source, reader *columnar.Reader) (*parquetTable, error) {
	names := reader.Names()
	if len(opts.Columns) > 0 {
		if len(opts.Columns) != len(names) {
			return nil, fault.Usagef("%s: --columns gives %d names for the columns %s", source.Name, len(opts.Columns), listNames(names))
		}
		names = opts.Columns
	}
	l, err := newLayout(opts, source, names, Parquet)
	if err != nil {
		return nil, err
	}
	mayExpand := opts.Type != value.String && l.field == none && len(l.values) == 1 && !l.allOthers
	for i := range names {
		if column := len(l.constants) + i; l.used(column) || column == l.vector {
			if err := reader.Select(i, mayExpand && column == l.values[0]); err != nil {
				return nil, fault.Inputf("%s: %w", source.Name, err)
			}
		}
	}
	return &parquetTable{l, reader}, nil
}

func (t *parquetTable) parse(w *worker, c *chunk) {
	w.cells = slices.Grow(w.cells[:0], len(t.names))[:len(t.names)]
	clear(w.cells[copy(w.cells, t.constants):])
	own := w.cells[len(t.constants):]
	for block, line := c.data, c.line; len(block) > 0; line++ {
		w.json.Reset()
		rest, err := w.cursor.Row(t.reader, block, own)
		if err == nil {
			err = w.store(t.layout, c, line)
		} else if !errors.Is(err, columnar.ErrOldTimestamp) {
			c.err = fault.Inputf("%s:%d: %w", c.batch.Source, line, err)
			return
		}
		if err != nil {
			_, _ = w.cursor.Row(t.reader, block, own) // again, since store may have packed a vector
			if !c.reject(t.opts, line, t.describe(w.cells), err) {
				return
			}
		}
		block = rest
	}
}

// describe gives the columns that were read as a line of JSON, since a row has no text of its own.
func (t *parquetTable) describe(cells []cell.Cell) []byte {
	line := []byte{'{'}
	for i, c := range cells {
		if c.Kind != cell.Null {
			line = appendMember(line, len(line) > 1, []byte(t.names[i]), c)
		}
	}
	return append(line, '}', '\n')
}
