package row

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shardload/internal/fault"
	"shardload/internal/row/delimited"
)

// feeder reads the sources on one goroutine. Each channel has room for every chunk.
type feeder struct {
	ctx  context.Context
	opts *Options

	free, unparsed, ordered chan *chunk
	err                     error // set before ordered is closed

	stored, plain *bufio.Reader // before and after decompression, reused for each source
	tail          []byte        // the start of a record that the last chunk did not finish
}

func newFeeder(ctx context.Context, opts *Options, chunks int) *feeder {
	f := &feeder{
		ctx: ctx, opts: opts, stored: bufio.NewReader(nil), plain: bufio.NewReader(nil),
		free: make(chan *chunk, chunks), unparsed: make(chan *chunk, chunks), ordered: make(chan *chunk, chunks),
	}
	for range chunks {
		f.free <- &chunk{parsed: make(chan struct{}, 1)}
	}
	return f
}

func (f *feeder) run(sources []Source) {
	defer close(f.ordered)
	for i := 0; i < len(sources) && f.err == nil; i++ {
		f.err = f.feed(sources[i])
	}
}

func (f *feeder) recycle(c *chunk) {
	if c.large || c.batch.Size() > largeChunk {
		*c = chunk{parsed: c.parsed}
	}
	c.batch.Reset()
	c.data, c.bad, c.rows, c.empty = c.data[:0], nil, 0, 0
	f.free <- c
}

// send passes a chunk on. After a large one it waits until every chunk has come back.
func (f *feeder) send(c *chunk) error {
	large := c.large
	f.unparsed <- c
	f.ordered <- c
	if !large {
		return nil
	}
	idle := make([]*chunk, cap(f.free))
	for i := range idle {
		var err error
		if idle[i], err = receive(f.ctx, f.free); err != nil {
			return err
		}
	}
	for _, c := range idle {
		f.free <- c
	}
	return nil
}

func (f *feeder) feed(source Source) error {
	stream := source.stream
	if stream == nil {
		file, err := os.Open(source.Name)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // only read
		stream = file
	}
	f.stored.Reset(meter{stream, f.opts.Progress})
	f.plain.Reset(f.stored)
	var text io.Reader = f.plain
	first, err := f.plain.Peek(1)
	if err != nil {
		return readError(source, err)
	}
	if first[0] >= 0xef { // every BOM starts so, and other input is spared a copy
		text = transform.NewReader(text, unicode.BOMOverride(transform.Nop))
	}
	table, rest, err := f.openText(source, text)
	if table == nil {
		return err
	}
	return f.cut(source, table, rest)
}

// readError is nil at a clean end of input.
func readError(source Source, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return nil
	}
	return fault.Inputf("%s: %w", source.Name, err)
}

// cut sends the text in chunks of whole records.
func (f *feeder) cut(source Source, table *textTable, text io.Reader) error {
	cutter, line, parse := delimited.Cutter{Dialect: table.dialect}, table.firstLine, table.parse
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
				err = fault.Inputf("line %d: %w", line+countLines(c.data[:end]), refusal)
			} else {
				end = len(c.data)
			}
		}
		c.data, c.line, c.parse, c.batch.Source = c.data[:end], line, parse, source.Name
		line += countLines(c.data)
		if end == 0 {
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
	var earlier [][]byte // full buffers of one long record, joined once when it ends
	held := 0
	buffer := append(slices.Grow(c.data, max(chunkSize, len(f.tail)+1)), f.tail...)
	for end == 0 && err == nil {
		if len(buffer) == cap(buffer) {
			if held += len(buffer); held > MaxRow {
				return 0, errLongRow
			}
			earlier, buffer = append(earlier, buffer), make([]byte, 0, chunkSize)
		}
		for more := true; more && err == nil; more = source.Size >= 0 && len(buffer) < cap(buffer) {
			var n int
			n, err = text.Read(buffer[len(buffer):cap(buffer)])
			if cut := cutter.Cut(buffer[len(buffer) : len(buffer)+n]); cut > 0 {
				end = held + len(buffer) + cut
			}
			buffer = buffer[:len(buffer)+n]
		}
	}
	if c.data = buffer; held > 0 {
		c.data = slices.Concat(append(earlier, buffer)...)
	}
	c.large = len(c.data) > largeChunk
	return end, err
}

func countLines(text []byte) int64 { return int64(bytes.Count(text, []byte{'\n'})) }

// meter adds the bytes that it reads to a count, if there is one.
type meter struct {
	io.Reader
	count *atomic.Int64
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.count != nil {
		m.count.Add(int64(n))
	}
	return n, err
}
