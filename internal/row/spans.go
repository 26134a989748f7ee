package row

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
)

const (
	longRow = 512 // with shorter ones, spans are no faster

	spanSize, longestOverhang = 6 * chunkSize, 4 * chunkSize
)

// cutSpans sends most of an uncompressed file as spans of whole lines, which the workers read for themselves:
// one core cannot copy long rows as fast as they are skimmed. It leaves text at the rest, which is the file's
// last spanSize bytes or so, or all from the span before a very long row.
//
// Only a worker that has parsed a span knows how many lines it holds. So each counts from 0, corrects that
// when the one before it has finished, and tells the next where that one starts.
func (f *feeder) cutSpans(source Source, file *os.File, text *head, parse func(*worker, *chunk)) error {
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return readError(source, err)
	}
	start -= int64(f.stored.Buffered() + f.plain.Buffered() + len(text.data))
	nextLine := make(chan int64, 1)
	nextLine <- text.line
	for size := f.measureSpan(file, start); size > 0; size = f.measureSpan(file, start) {
		c, err := receive(f.ctx, f.free)
		if err != nil {
			return err
		}
		offset, first, next := start, nextLine, make(chan int64, 1)
		c.data, c.line, c.batch.Source = c.loan.Grow(c.data, size)[:size], 0, source.Name
		c.parse = func(w *worker, c *chunk) {
			if _, err := file.ReadAt(c.data, offset); errors.Is(err, io.EOF) {
				c.err = shrankError(source)
			} else if c.err = readError(source, err); err == nil {
				parse(w, c)
			}
			line, _ := receive(f.ctx, first)
			next <- line + c.line
			c.batch.ShiftLines(line)
			for i := range c.bad {
				c.bad[i].line += line
			}
		}
		start, nextLine = start+int64(size), next
		f.meter.advanceTo(start)
		if err := f.send(c); err != nil {
			return err
		}
	}
	if text.line, err = receive(f.ctx, nextLine); err != nil {
		return err
	}
	text.data, text.err, f.meter.read = nil, nil, start
	f.stored.Reset(&f.meter)
	f.plain.Reset(f.stored)
	_, err = file.Seek(start, io.SeekStart)
	return readError(source, err)
}

// measureSpan counts the bytes from start through the first newline after spanSize. It is 0 if none is near.
func (f *feeder) measureSpan(file *os.File, start int64) int {
	const step = 16 << 10
	f.tail = slices.Grow(f.tail[:0], step)[:step]
	for size := spanSize; size < spanSize+longestOverhang; size += step {
		n, err := file.ReadAt(f.tail, start+int64(size))
		if at := bytes.IndexByte(f.tail[:n], '\n'); at >= 0 {
			return size + at + 1
		} else if err != nil {
			break // whoever reads the rest meets it too
		}
	}
	return 0
}
