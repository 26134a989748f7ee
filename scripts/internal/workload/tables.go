package workload

import (
	"bufio"
	"cmp"
	"io"
	"strconv"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
)

// Features is hashes that come as tables: one row for each key, with the columns id and feat_00 on.
var Features = Shape{Type: "hash", Prefix: "user:", Keys: 160_000, Rows: 50}

// WriteCSV writes a hash's shape as a table with a header.
func (s Shape) WriteCSV(w io.Writer) error {
	var cells Cells
	header := []byte("id")
	for row := range s.Rows {
		s.Fill(&cells, 0, row)
		header = append(append(header, ','), cells.First...)
	}
	if _, err := w.Write(append(header, '\n')); err != nil {
		return err
	}
	return s.writeLines(w, "", "", "\n", func(line []byte, c *Cells) []byte { return append(append(line, ','), c.Second...) })
}

// WriteZstdCSV is WriteCSV, compressed.
func (s Shape) WriteZstdCSV(w io.Writer) error {
	packed, err := zstd.NewWriter(w)
	if err != nil {
		return err
	}
	return cmp.Or(s.WriteCSV(packed), packed.Close())
}

// WriteJSONL writes a hash's shape as one object for each key, with numbers for the features.
func (s Shape) WriteJSONL(w io.Writer) error {
	return s.writeLines(w, `{"id":"`, `"`, "}\n", func(line []byte, c *Cells) []byte {
		return append(append(append(append(line, `,"`...), c.First...), `":`...), c.Second...)
	})
}

func (s Shape) writeLines(w io.Writer, beforeKey, afterKey, end string, field func([]byte, *Cells) []byte) error {
	out := bufio.NewWriterSize(w, 1<<20)
	var cells Cells
	var line []byte
	for key := range s.Keys {
		line = append(s.AppendKey(append(line[:0], beforeKey...), key), afterKey...)
		for row := range s.Rows {
			s.Fill(&cells, key, row)
			line = field(line, &cells)
		}
		if _, err := out.Write(append(line, end...)); err != nil {
			return err
		}
	}
	return out.Flush()
}

// WriteParquet writes a hash's shape as Spark would: optional doubles under snappy.
// A double prints without trailing zeros, so "0.12340" loads as "0.1234".
func (s Shape) WriteParquet(w io.Writer) error {
	var cells Cells
	columns := parquet.Group{"id": parquet.Optional(parquet.String())}
	for row := range s.Rows {
		s.Fill(&cells, 0, row)
		columns[string(cells.First)] = parquet.Optional(parquet.Leaf(parquet.DoubleType))
	}
	out := parquet.NewWriter(w, parquet.NewSchema("features", columns), parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(100_000))
	values := make(parquet.Row, s.Rows+1) // by name, so id is last
	for key := range s.Keys {
		for row := range s.Rows {
			s.Fill(&cells, key, row)
			number, _ := strconv.ParseFloat(string(cells.Second), 64)
			values[row] = parquet.DoubleValue(number).Level(0, 1, row)
		}
		values[s.Rows] = parquet.ByteArrayValue(s.AppendKey(nil, key)).Level(0, 1, s.Rows)
		if _, err := out.WriteRows([]parquet.Row{values}); err != nil {
			return err
		}
	}
	return out.Close()
}
