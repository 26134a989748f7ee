package row

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"shardload/internal/fault"
	"shardload/internal/value"
)

// The names of the formats.
const (
	TSV      = "tsv"
	CSV      = "csv"
	SparkCSV = "spark-csv"
	Hive     = "hive"
	JSONL    = "jsonl"
	Parquet  = "parquet"
)

var formats = []string{TSV, CSV, SparkCSV, Hive, JSONL, Parquet}

var delimiterWords = map[string]byte{
	"tab": '\t', `\t`: '\t', "comma": ',', "semicolon": ';', "bar": '|', "pipe": '|', "space": ' ',
	"colon": ':', "ctrl-a": 1, "^a": 1, `\x01`: 1, `\001`: 1, `\u0001`: 1,
}

// Options say how to read rows. The zero Options reads key⇥value lines as strings.
// A column is a name, or a number from 1.
type Options struct {
	Type        value.Type
	Format      string // "" goes by each source's name
	Delimiter   string // one byte, or a word such as "tab"
	Header      bool
	Columns     []string // names for the columns of a source that gives none
	Key         []string // columns, joined with ":"
	KeyTemplate string   // text with <column> in it
	Field       string
	Score       string
	Value       []string
	Vector      string
	TTLColumn   string // in seconds
	Prefix      string
	Encoding    string // of values: raw (or ""), base64 or hex
	MaxBadRows  int64

	// Rejects, if set, gets each tolerated bad row as it stood in the input.
	Rejects io.Writer
	// OnReject, if set, is told of each tolerated bad row, in order, on Read's goroutine.
	OnReject func(err error)
	// OnAbsent, if set, is told at the end of the JSON members that no row had, which is then no error.
	// It is for one share of a job, since another share may have them.
	OnAbsent func(Absent)
	// CheckKey, if set, can make a row bad by its stored key. Many goroutines call it.
	CheckKey func(key []byte) error
	// Reshape, if set, adds to an empty batch what is to be emitted in place of rows. Many goroutines call it.
	Reshape func(into, rows *value.Batch)
	// Skim, if set, reports that a stored key's entries may be left out of a batch. Many goroutines call it.
	Skim func(key []byte) bool
	// Remove reads a key alone for a string, and otherwise entries of one element.
	Remove bool
	// Numeric makes a row bad unless its string or its fields' values are numbers.
	Numeric bool
	// Estimate asks only for a rough Totals.Rows, so lines of text are counted and not parsed.
	Estimate bool
	// WholeLines makes a last line with no newline an error: the stream was cut off.
	WholeLines bool
	// Split says that a source is any part of a file, so its header may be absent or anywhere,
	// and all its rows may be empty.
	Split bool
	// Progress, if set, is raised by the bytes read, counted before decompression.
	Progress *atomic.Int64
}

// Validate reports the usage errors that need no input.
func (o Options) Validate() error {
	if _, err := o.delimiter(); err != nil {
		return err
	}
	if _, _, err := o.keyParts(); err != nil {
		return err
	}
	typed := o.Format == JSONL || o.Format == Parquet
	switch {
	case o.Format != "" && !slices.Contains(formats, o.Format):
		return fault.Usagef("--format %s is not one of %s", fault.Quote(o.Format), strings.Join(formats, ", "))
	case !slices.Contains([]string{"", "raw", "base64", "hex"}, o.Encoding):
		return fault.Usagef("--encoding %s is not one of raw, base64, hex", fault.Quote(o.Encoding))
	case o.MaxBadRows < 0:
		return fault.Usagef("--max-bad-rows is %d, wanted 0 or more", o.MaxBadRows)
	case decoders[o.Encoding] != nil && len(o.Value) > 1 && (o.Type != value.Hash || o.Field != ""):
		return fault.Usagef("--encoding %s cannot apply to the JSON object that several --value columns make", o.Encoding)
	case o.Field != "" && o.Type != value.Hash:
		return fault.Usagef("--field needs --type hash, but the type is %s", o.Type)
	case o.Score != "" && o.Type != value.ZSet:
		return fault.Usagef("--score needs --type zset, but the type is %s", o.Type)
	case o.Split && !typed && len(o.Columns) == 0 && (o.Header || slices.ContainsFunc(o.references(), isName)):
		return fault.Usagef("only a file's first split has its header: list the header's names with --columns, " +
			"or give --format jsonl if the rows are JSON")
	}
	for _, column := range o.references() {
		if n, ok := columnNumber(column); ok && (n < 1 || n > maxColumns) || strings.TrimSpace(column) == "" {
			return fault.Usagef("column %s is neither a name nor a number from 1 to %d", fault.Quote(column), maxColumns)
		}
	}
	return nil
}

// delimiter is 0 if the user gave none.
func (o *Options) delimiter() (byte, error) {
	if known, ok := delimiterWords[strings.ToLower(o.Delimiter)]; ok || o.Delimiter == "" {
		return known, nil
	}
	if len(o.Delimiter) > 1 || strings.ContainsAny(o.Delimiter, "\"\r\n\x00") {
		return 0, fault.Usagef("--delimiter %s: wanted one byte other than a quote or line ending, "+
			"or tab, comma, semicolon, bar, space, colon or ctrl-a", fault.Quote(o.Delimiter))
	}
	return o.Delimiter[0], nil
}

// keyParts gives the key's columns and the texts around them, of which there is one more.
// With no key flag there are no columns, and the texts are those around one.
func (o *Options) keyParts() (texts, columns []string, err error) {
	if o.KeyTemplate == "" {
		texts = []string{o.Prefix}
		for range len(o.Key) - 1 {
			texts = append(texts, ":")
		}
		return append(texts, ""), o.Key, nil
	}
	if len(o.Key) > 0 {
		return nil, nil, fault.Usagef("give --key or --key-template, not both")
	}
	for rest := o.KeyTemplate; ; {
		text, after, opens := strings.Cut(rest, "<")
		texts = append(texts, text)
		if !opens && len(columns) > 0 {
			texts[0] = o.Prefix + texts[0]
			return texts, columns, nil
		}
		column, after, closes := strings.Cut(after, ">")
		if !closes {
			return nil, nil, fault.Usagef("--key-template %s: wanted each column between < and >, as in user:<id>",
				fault.Quote(o.KeyTemplate))
		}
		columns, rest = append(columns, column), after
	}
}

// references lists every column that a flag mentions.
func (o *Options) references() []string {
	_, key, _ := o.keyParts()
	columns := slices.Concat(key, o.Value)
	for _, column := range []string{o.Field, o.Score, o.Vector, o.TTLColumn} {
		if column != "" {
			columns = append(columns, column)
		}
	}
	return columns
}

func columnNumber(column string) (int, bool) {
	n, err := strconv.Atoi(strings.TrimSpace(column))
	return n, err == nil
}

func isNumber(column string) bool {
	_, ok := columnNumber(column)
	return ok
}

func isName(column string) bool { return !isNumber(column) }
