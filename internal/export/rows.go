package export

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"

	"shardload/internal/fault"
	"shardload/internal/readback"
	"shardload/internal/row"
	"shardload/internal/value"
)

// Form is how values become rows.
//
//	csv   key,field,value,ttl        a header, and quotes where needed: it holds any bytes
//	      u1,city,"Oslo, NO",59.5
//	tsv   u1⇥city⇥Oslo, NO           the default row form: it holds no line break and no TTL
type Form struct {
	Format   string // row.CSV or row.TSV
	Encoding string // of values: raw, base64 or hex
	NoTTL    bool   // TTLs are left out
}

// columns follow the key. Their names in the header are also those of the flags that pick them.
var columns = map[value.Type][]string{value.Hash: {"field", "value"}, value.ZSet: {"score", "value"}}

func columnsOf(t value.Type) []string {
	if t.Paired() {
		return columns[t]
	}
	return []string{"value"}
}

func (f Form) header(t value.Type) (line []byte) {
	if f.Format != row.CSV {
		return nil
	}
	line = append(line, "key"...)
	for _, name := range columnsOf(t) {
		line = append(append(line, ','), name...)
	}
	// Even with NoTTL: no row can then equal the header, which a load would skip.
	return append(line, ",ttl\n"...)
}

// LoadFlags are the flags with which loader load takes rows of type t back.
func (f Form) LoadFlags(t value.Type) []string {
	flags := []string{"--type", t.String(), "--format", f.Format}
	if f.Format == row.CSV {
		flags = append(flags, "--key", "key")
		for _, name := range columnsOf(t) {
			flags = append(flags, "--"+name, name)
		}
	}
	if f.Format == row.CSV && !f.NoTTL {
		flags = append(flags, "--ttl-column", "ttl")
	}
	if encoders[f.Encoding] != nil {
		flags = append(flags, "--encoding", f.Encoding)
	}
	return flags
}

var encoders = map[string]func(dst, src []byte) []byte{"hex": hex.AppendEncode, "base64": base64.StdEncoding.AppendEncode}

// Encode applies --encoding to a value.
func Encode(encoding string, content []byte) []byte {
	if encode := encoders[encoding]; encode != nil {
		return encode(nil, content)
	}
	return content
}

// EachEntry visits the cells that follow the key in each of a value's rows. first is nil if there is only one.
func EachEntry(v readback.Found, visit func(first, content []byte) error) (err error) {
	for rest := v.Body; len(rest) > 0 && err == nil; {
		var first, content []byte
		switch content, rest = value.NextElement(rest); v.Type {
		case value.Hash:
			first = content
			content, rest = value.NextElement(rest)
		case value.ZSet:
			first, rest = value.NextElement(rest)
		}
		err = visit(first, content)
	}
	return err
}

// rows is a run of whole rows of one type.
type rows struct {
	text       []byte
	lastCut    int // where the last row would be too short for a load to take
	keys, rows int64
	longestTTL int64
}

// What a byte asks of a cell.
const (
	needsQuotes = 1 << iota
	breaksLine
	breaksCell
)

var byteClasses = [256]uint8{
	',': needsQuotes, '"': needsQuotes, '\n': needsQuotes | breaksLine, '\r': needsQuotes | breaksLine, '\t': breaksCell,
}

func classes(cell []byte) (found uint8) {
	for _, c := range cell {
		found |= byteClasses[c]
	}
	return found
}

func appendCSV(dst, cell []byte) []byte {
	if len(cell) > 0 && cell[0] != ' ' && classes(cell)&needsQuotes == 0 {
		return append(dst, cell...)
	}
	dst = append(dst, '"')
	from := 0
	for i, c := range cell {
		if c == '"' {
			dst, from = append(dst, cell[from:i+1]...), i
		}
	}
	return append(append(dst, cell[from:]...), '"')
}

// add appends one row of v.
func (r *rows) add(f *Form, v *readback.Found, first, content []byte) error {
	start, content := len(r.text), Encode(f.Encoding, content)
	if f.Format == row.CSV {
		r.text = append(appendCSV(r.text, v.Key), ',')
		if first != nil {
			r.text = append(appendCSV(r.text, first), ',')
		}
		r.text = appendCSV(r.text, content)
		r.lastCut = len(r.text)
		if r.text = append(r.text, ','); v.TTL > 0 && !f.NoTTL {
			r.text = strconv.AppendFloat(r.text, float64(v.TTL)/1000, 'f', -1, 64)
		}
	} else {
		if err := checkTSV(f, v, first, content); err != nil {
			return err
		}
		r.text = append(r.text, v.Key...)
		r.lastCut = len(r.text)
		if first != nil {
			r.text = append(append(r.text, '\t'), first...)
		}
		r.text = append(append(r.text, '\t'), content...)
	}
	r.text = append(r.text, '\n')
	r.rows, r.longestTTL = r.rows+1, max(r.longestTTL, v.TTL)
	switch {
	case len(v.Key) == 0:
		return errors.New("there is a key with an empty name, which no row can hold (delete it, or give a --prefix)")
	case len(r.text)-start > row.MaxRow:
		return fmt.Errorf("key %s makes a row of more than %d MiB, which a load would refuse", fault.Quote(v.Key), row.MaxRow>>20)
	}
	return nil
}

func checkTSV(f *Form, v *readback.Found, first, content []byte) error {
	switch {
	case v.TTL > 0 && !f.NoTTL:
		return fault.Usagef("key %s has a TTL, which TSV cannot hold (use --format csv, or --no-ttl)", fault.Quote(v.Key))
	case (classes(v.Key)|classes(first))&(breaksLine|breaksCell) != 0:
		return fault.Usagef("key %s has a tab or line break in its name or a field, which TSV cannot hold (use --format csv)", fault.Quote(v.Key))
	case classes(content)&breaksLine != 0:
		return fault.Usagef("key %s has a line break in a value, which TSV cannot hold (use --format csv, or --encoding base64)", fault.Quote(v.Key))
	}
	return nil
}
