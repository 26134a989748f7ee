package main

import (
	"bytes"
	"io"

	"shardload/internal/fault"
	"shardload/internal/row"
	"shardload/internal/value"
)

// lineCheck passes on the TSV from Hadoop's shuffle, and fails at a line of which the shuffle has made
// the meaning uncertain. Parsed rows no longer show that.
type lineCheck struct {
	in        io.Reader
	keyFields int // 0 if a line needs no more than its key
	ttlColumn int // negative if there is none

	begun []byte // a line whose end has not come
	key   []byte // of the last line that had a TTL
	ttl   float64
}

func newLineCheck(in io.Reader, opts row.Options, keyFields int) *lineCheck {
	if opts.Remove && opts.Type == value.String {
		keyFields = 0
	}
	return &lineCheck{in: in, keyFields: keyFields, ttlColumn: columnIndex(opts.TTLColumn, opts.Columns)}
}

func (c *lineCheck) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	for piece := range bytes.Lines(p[:n]) {
		line, whole := bytes.CutSuffix(piece, []byte{'\n'})
		if !whole {
			c.begun = append(c.begun, line...)
			break
		}
		if len(c.begun) > 0 {
			line, c.begun = append(c.begun, line...), nil
		}
		if err := c.check(line); err != nil {
			return 0, err
		}
	}
	return n, err
}

var tab = []byte{'\t'}

func (c *lineCheck) check(line []byte) error {
	if bytes.HasSuffix(line, tab) && bytes.Count(line, tab) <= c.keyFields && len(bytes.TrimSpace(line)) > 0 {
		return fault.Inputf("row %s ends in a tab that Hadoop may have added, so a row that is too short cannot be told "+
			"from an empty value (for CSV, JSON or empty values, %s)", fault.Quote(line), usePartitioner)
	}
	if c.ttlColumn < 0 {
		return nil
	}
	key, _, _ := bytes.Cut(line, tab)
	for range c.ttlColumn {
		_, line, _ = bytes.Cut(line, tab)
	}
	text, _, _ := bytes.Cut(line, tab)
	ttl, ok := value.ParseScore(bytes.TrimSpace(text))
	switch {
	case !ok: // it has none, or is a header or a bad row
	case !bytes.Equal(key, c.key):
		c.key, c.ttl = append(c.key[:0], key...), ttl
	case ttl != c.ttl:
		return fault.Inputf("key %s has two TTLs, so their order matters, but %s", fault.Quote(key), noOrder)
	}
	return nil
}
