package row

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"shardload/internal/row/codec"
	"shardload/internal/row/delimited"
)

var (
	sparkPart = regexp.MustCompile(`^part-\d+-.*[-.]c\d{3,}$`)
	hivePart  = regexp.MustCompile(`^\d{6}_\d+(_copy_\d+)?$`)
)

// formatOf is the format that the flag or else the name gives. name has lost its codec's ending.
func formatOf(opts *Options, name string) string {
	if opts.Format != "" {
		return opts.Format
	}
	name = strings.ToLower(filepath.Base(name))
	switch ending := filepath.Ext(name); {
	case ending == ".csv" && sparkPart.MatchString(strings.TrimSuffix(name, ending)):
		return SparkCSV
	case ending == ".csv":
		return CSV
	case ending == ".json", ending == ".jsonl", ending == ".ndjson":
		return JSONL
	case ending == ".parquet":
		return Parquet
	case sparkPart.MatchString(name), hivePart.MatchString(name):
		return Hive
	}
	return TSV
}

// foreign lists files that users may take for rows. Any bytes are valid TSV, so these could load as rubbish.
var foreign = []struct{ magic, what string }{
	{"PK\x03\x04", "a zip archive or an Excel workbook: unzip it, or save the sheet as CSV"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook: save the sheet as CSV"},
	{"\xfd7zXZ\x00", "compressed with xz: pipe it through xz -dc"},
	{"\x89LZO\x00", "compressed with lzop: pipe it through lzop -dc"},
	{"SEQ\x06", "a Hadoop SequenceFile: pipe it through hdfs dfs -text"},
}

// lookalikes are foreign files whose magic could also start a key. One of the marks must follow within so many bytes.
var lookalikes = []struct {
	magic  string
	marks  []string
	within int
	what   string
}{
	// The top byte of a compressed chunk's length, or else a tag of the first index or of the footer.
	{"ORC", []string{"\x00", "\x08", "\x12"}, 12, "an ORC file"},
	// Ctrl-A is also Hive's separator.
	{"Obj\x01", []string{"avro.schema", "avro.codec"}, 4096, "an Avro file"},
}

func refuseForeign(r *bufio.Reader) error {
	for _, kind := range foreign {
		if codec.HasPrefix(r, kind.magic) {
			return fmt.Errorf("this is %s", kind.what)
		}
	}
	for _, kind := range lookalikes {
		if !codec.HasPrefix(r, kind.magic) {
			continue
		}
		start, err := r.Peek(kind.within)
		if slices.ContainsFunc(kind.marks, func(mark string) bool { return bytes.Contains(start, []byte(mark)) }) {
			return fmt.Errorf("this is %s: %s", kind.what, throughSpark)
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

// dialectOf is the grammar of a delimited format, given the first line of the source.
func dialectOf(opts *Options, format string, firstLine []byte) delimited.Dialect {
	dialect := delimited.Dialect{Style: delimited.Plain, Delimiter: '\t'}
	switch format {
	case CSV:
		dialect = delimited.Dialect{Style: delimited.Doubled, Delimiter: ','}
	case SparkCSV:
		dialect = delimited.Dialect{Style: delimited.Backslash, Delimiter: ','}
	case Hive:
		dialect.Style = delimited.Hive
		// Hive names its files alike whichever separator the table has.
		if bytes.IndexByte(firstLine, 1) >= 0 || bytes.IndexByte(firstLine, '\t') < 0 {
			dialect.Delimiter = 1
		}
	}
	if given, _ := opts.delimiter(); given != 0 {
		dialect.Delimiter = given
	}
	return dialect
}
