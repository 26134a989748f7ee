package row

import (
	"bufio"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shardload/internal/row/codec"
	"shardload/internal/row/columnar"
)

// Description is what a reader learns from a file's name, folders and first lines,
// and so must be told where it gets only some of the lines.
type Description struct {
	Format        string
	Delimiter     string   // only where the header showed another than the format's own
	Header        []string // nil if there is none
	FolderColumns bool
}

// Describe looks at the start of a file. Of a stream it knows only the name.
func Describe(source Source, opts Options) (Description, error) {
	d := Description{Format: formatOf(&opts, codec.TrimEnding(source.Name)), FolderColumns: len(source.partition) > 0}
	if source.Size <= 0 {
		return d, nil
	}
	file, err := os.Open(source.Name)
	if err != nil {
		return d, err
	}
	defer file.Close()
	stored := bufio.NewReader(file)
	if codec.HasPrefix(stored, columnar.Magic) {
		d.Format = Parquet
	}
	if d.Format == Parquet || d.Format == JSONL {
		return d, nil
	}
	plain, err := new(codec.Decoder).Open(source.Name, stored)
	if err != nil {
		return d, readError(source, err)
	}
	h := &head{rest: transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), line: 1}
	usual := dialectOf(&opts, d.Format, h.nextLine())
	table, err := newTextTable(&opts, source, d.Format, h)
	if table == nil || len(opts.Columns) > 0 {
		return d, err
	}
	if d.Header = table.header; table.dialect.Style != usual.Style {
		d.Format = CSV
	}
	if table.dialect != usual {
		d.Delimiter = string(table.dialect.Delimiter)
	}
	return d, nil
}
