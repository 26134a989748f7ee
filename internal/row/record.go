package row

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"

	"shardload/internal/fault"
	"shardload/internal/row/cell"
	"shardload/internal/row/columnar"
	"shardload/internal/row/delimited"
	"shardload/internal/value"
)

// worker holds the buffers of one parsing goroutine. All are reused for each record.
type worker struct {
	splitter  delimited.Splitter
	cells     []cell.Cell
	cursor    columnar.Cursor
	json      cell.JSON
	others    [][]byte // name and content of each JSON member that has no column
	spellings [][]byte // the names that the JSON members in cells had
	key       []byte
	rows      value.Batch // as they were before Options.Reshape
	elements  [][]byte    // of the record's entries, held back until all of it has proved good
	scratch   []byte      // backs the elements that are not in the input as they stand
}

// store adds the record in w.cells to the chunk, or says why it is a bad row and adds nothing.
func (w *worker) store(l *layout, c *chunk, line int64) error {
	w.elements, w.scratch = w.elements[:0], w.scratch[:0]
	key, err := w.buildKey(l)
	if err != nil {
		return err
	}
	var ttl int64
	if l.ttl != none && !l.opts.Remove {
		if ttl, err = parseTTL(l, w.cells[l.ttl].Data); err != nil {
			return err
		}
	}
	if err := w.gather(l); err != nil {
		return err
	}
	if l.opts.Numeric {
		if err := w.checkNumbers(l.opts.Type); err != nil {
			return err
		}
	}
	c.rows++
	if len(w.elements) == 0 && (!l.opts.Remove || l.opts.Type != value.String) {
		c.empty++
		return nil
	}
	c.batch.Start(key, ttl, line)
	if l.opts.Type.Paired() && !l.opts.Remove {
		for i := 1; i < len(w.elements); i += 2 {
			c.batch.AddPair(w.elements[i-1], w.elements[i])
		}
		return nil
	}
	for _, element := range w.elements {
		c.batch.Add(element)
	}
	return nil
}

// checkNumbers checks, and trims, what --combine will add up or compare.
func (w *worker) checkNumbers(t value.Type) error {
	for i, text := range w.elements {
		if t == value.Hash && i%2 == 0 {
			continue
		}
		if w.elements[i] = bytes.TrimSpace(text); value.IsNumber(w.elements[i]) {
			continue
		}
		field := ""
		if t == value.Hash {
			field = " of field " + fault.Quote(w.elements[i-1])
		}
		return fmt.Errorf("value %s%s is not a number, which --combine needs%s", fault.Quote(text), field, numberHint(text))
	}
	return nil
}

// reject notes a bad row, and reports whether the budget may still allow more.
func (c *chunk) reject(opts *Options, line int64, text []byte, cause error) bool {
	c.rows++
	c.bad = append(c.bad, badRow{line, text, cause})
	return int64(len(c.bad)) <= opts.MaxBadRows
}

func (w *worker) buildKey(l *layout) ([]byte, error) {
	for _, column := range l.key {
		if len(w.cells[column].Data) == 0 {
			return nil, fmt.Errorf("the key in %s is null or empty", l.label(column))
		}
	}
	key := w.cells[l.key[0]].Data
	if len(l.key) > 1 || l.keyTexts[0] != "" || l.keyTexts[1] != "" {
		w.key = append(w.key[:0], l.keyTexts[0]...)
		for i, column := range l.key {
			w.key = append(append(w.key, w.cells[column].Data...), l.keyTexts[i+1]...)
		}
		key = w.key
	}
	if l.opts.CheckKey != nil {
		return key, l.opts.CheckKey(key)
	}
	return key, nil
}

// Each layout also takes a fraction of a second. A time with no zone is in UTC.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07", "2006-01-02T15:04:05", time.DateTime, time.DateOnly,
	"2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05 UTC", // as strftime and BigQuery write them
}

// scoreText gives text that value.ParseScore takes.
func (w *worker) scoreText(l *layout, column int, text []byte) ([]byte, error) {
	if _, ok := value.ParseScore(text); ok {
		return text, nil
	}
	if trimmed := bytes.TrimSpace(text); len(trimmed) < len(text) {
		return w.scoreText(l, column, trimmed)
	}
	for _, form := range timeLayouts {
		if moment, err := time.Parse(form, string(text)); err == nil {
			start := len(w.scratch)
			w.scratch = strconv.AppendInt(w.scratch, moment.UnixMilli(), 10)
			return w.scratch[start:], nil
		}
	}
	return nil, fmt.Errorf("score %s in %s is not a number%s", fault.Quote(text), l.label(column), numberHint(text))
}

// parseTTL turns seconds into milliseconds, and an empty cell into 0.
func parseTTL(l *layout, text []byte) (int64, error) {
	const century = 100 * 365 * 24 * 3600
	if text = bytes.TrimSpace(text); len(text) == 0 {
		return 0, nil
	}
	seconds, ok := value.ParseScore(text)
	if !ok || seconds <= 0 || seconds > century {
		return 0, fmt.Errorf("TTL %s in %s is not a number of seconds above 0 and within 100 years%s",
			fault.Quote(text), l.label(l.ttl), numberHint(text))
	}
	return max(1, int64(math.Round(seconds*1000))), nil
}

func numberHint(text []byte) string {
	switch {
	case bytes.HasPrefix(text, []byte{'"'}):
		return ": if the file quotes its cells, give --format csv and its --delimiter"
	case bytes.IndexByte(text, ',') >= 0:
		return ": a comma may mark decimals or thousands, so write a decimal point and no grouping"
	}
	return ""
}
