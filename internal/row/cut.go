package row

import (
	"bytes"
	"errors"
	"io"

	"shardload/internal/fault"
	"shardload/internal/row/delimited"
)

// cut sends the text in chunks of whole records.
func (f *feeder) cut(source Source, text *head, dialect delimited.Dialect, parse func(*worker, *chunk)) error {
	cutter, line := delimited.Cutter{Dialect: dialect}, text.line
	f.tail = f.tail[:0]
	for {
		c, err := receive(f.ctx, f.free)
		if err != nil {
			return err
		}
		end, err := f.fill(c, source, &cutter, text)
		if errors.Is(err, errLongRow) {
			return longRowError(source, line, cutter.InQuotes())
		}
		f.tail = append(f.tail[:0], c.data[end:]...)
		if errors.Is(err, io.EOF) && len(f.tail) > 0 {
			if refusal := f.checkLastLine(line == 1 && end == 0); refusal != nil {
				c.err = fault.Inputf("%s:%d: %w", source.Name, line+countLines(c.data[:end]), refusal)
			} else {
				end = len(c.data)
			}
		}
		c.data, c.line, c.parse, c.batch.Source = c.data[:end], line, parse, source.Name
		line += countLines(c.data)
		if end == 0 && c.err == nil {
			f.recycle(c)
		} else if err := f.send(c); err != nil {
			return err
		}
		if err != nil {
			return readError(source, err)
		}
	}
}

var errLongRow = errors.New("row too long")

func longRowError(source Source, line int64, inQuotes bool) error {
	cause := "is a newline missing?"
	if inQuotes {
		cause = "a quote opens in it and does not close"
	}
	return fault.Inputf("%s:%d: the row is longer than the limit of %d MiB: %s", source.Name, line, MaxRow>>20, cause)
}

// checkLastLine judges the tail, which no newline ends.
func (f *feeder) checkLastLine(onlyLine bool) error {
	switch {
	case f.opts.WholeLines:
		return errors.New("the input stops in the middle of this row, so it was cut off")
	case onlyLine && bytes.IndexByte(f.tail[:len(f.tail)-1], '\r') >= 0:
		return errOnlyCR
	}
	return nil
}

var errOnlyCR = errors.New(`lines end in CR alone, where LF or CRLF was wanted: convert them with tr '\r' '\n'`)

// fill reads until the chunk holds a whole record, and returns where its last one ends.
// A file fills the chunk, but a stream gives what it has, since more may be long in coming.
func (f *feeder) fill(c *chunk, source Source, cutter *delimited.Cutter, text io.Reader) (end int, err error) {
	// Long rows get long chunks, since each tail is copied twice.
	size := max(f.size, len(f.tail)+1, min(4*len(f.tail), 4*chunkSize))
	c.data = append(c.loan.Grow(c.data, size), f.tail...)
	for end == 0 && err == nil {
		if len(c.data) > MaxRow {
			return 0, errLongRow
		}
		if len(c.data) == size { // on in steps, which keep the tail short
			if size += chunkSize / 2; size > cap(c.data) {
				c.data = c.loan.Grow(c.data, min(max(3*size, f.long), MaxRow+chunkSize)-len(c.data))
			}
		}
		for more := true; more && err == nil; more = source.Size >= 0 && len(c.data) < size {
			var n int
			n, err = text.Read(c.data[len(c.data):size])
			if cut := cutter.Cut(c.data[len(c.data) : len(c.data)+n]); cut > 0 {
				end = len(c.data) + cut
			}
			c.data = c.data[:len(c.data)+n]
		}
	}
	if len(c.data) > 4*chunkSize {
		f.long = len(c.data)
	}
	f.size = min(max(f.size, 2*len(c.data)), chunkSize)
	c.large = len(c.data) > largeChunk
	return end, err
}

func countLines(text []byte) int64 { return int64(bytes.Count(text, []byte{'\n'})) }
