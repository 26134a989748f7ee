package row

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shardload/internal/fault"
	"shardload/internal/row/codec"
	"shardload/internal/row/columnar"
	"shardload/internal/row/delimited"
	"shardload/internal/value"
)

// feeder reads the sources on one goroutine. Each channel has room for every chunk.
type feeder struct {
	ctx  context.Context
	opts *Options

	free, unparsed, ordered chan *chunk
	err                     error // set before ordered is closed

	members       *members
	meter         meter
	decoder       codec.Decoder
	stored, plain *bufio.Reader // before and after decompression, reused for each source
	size          int           // of a new chunk; it grows with use, so that a small input allocates little
	long          int           // the size of the latest chunk that one row made longer than that
	tail          []byte        // the start of a record that the last chunk did not finish
}

func newFeeder(ctx context.Context, opts *Options, chunks int) *feeder {
	f := &feeder{
		ctx: ctx, opts: opts, members: newMembers(), size: 4 << 10, stored: bufio.NewReader(nil), plain: bufio.NewReader(nil),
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
	if c.batch.Reset(); c.batch.Cap() > largeChunk/2 {
		c.batch = value.Batch{}
	}
	if c.data = c.loan.Empty(c.data); cap(c.data) > largeChunk/2 {
		c.data = nil
	}
	c.large, c.bad, c.rows, c.empty = false, nil, 0, 0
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
	if source.stream != nil {
		return f.feedStream(source, source.stream)
	}
	file, err := os.Open(source.Name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // only read
	if err := f.feedStream(source, file); err != nil {
		return err
	}
	// Otherwise it would just seem to end early.
	if now, err := file.Stat(); err != nil || now.Size() >= source.Size {
		return err
	}
	return shrankError(source)
}

func shrankError(source Source) error {
	return fmt.Errorf("%s shrank while it was read (run the load again once the file stays as it is)", source.Name)
}

func (f *feeder) feedStream(source Source, stream io.Reader) error {
	f.meter = meter{from: stream, total: f.opts.Progress}
	f.stored.Reset(&f.meter)
	if _, err := f.stored.Peek(1); err != nil {
		if errors.Is(err, io.EOF) && (codec.TrimEnding(source.Name) != source.Name || formatOf(&Options{}, source.Name) == Parquet) {
			err = errors.New("has no bytes at all, so it was cut short: even with no rows such a file has some")
		}
		return readError(source, err)
	}
	if formatOf(f.opts, source.Name) == Parquet || codec.HasPrefix(f.stored, columnar.Magic) {
		return f.feedParquet(source, stream)
	}
	plain, err := f.decoder.Open(source.Name, f.stored)
	if err != nil {
		return readError(source, err)
	}
	f.plain.Reset(plain)
	var file *os.File
	if plain == f.stored && source.Size > spanSize {
		file, _ = stream.(*os.File)
	}
	return f.feedText(source, formatOf(f.opts, codec.TrimEnding(source.Name)), file)
}

// feedText reads f.plain. The file, if there is one, holds the very same bytes.
func (f *feeder) feedText(source Source, format string, file *os.File) error {
	first, err := f.plain.Peek(1)
	if err != nil {
		return readError(source, err)
	}
	if format == Parquet || codec.HasPrefix(f.plain, columnar.Magic) {
		return f.feedParquet(source, f.plain)
	}
	if err := refuseForeign(f.plain); err != nil {
		return fault.Inputf("%s: %w", source.Name, err)
	}
	h := &head{rest: f.plain, line: 1}
	if first[0] >= 0xef { // every BOM starts so, and other input is spared a copy
		h.rest, file = transform.NewReader(f.plain, unicode.BOMOverride(transform.Nop)), nil
	}
	if format == JSONL {
		table, err := newJSONTable(f.opts, source, f.members)
		if err != nil {
			return err
		}
		return f.cut(source, h, delimited.Dialect{}, table.parse)
	}
	table, err := newTextTable(f.opts, source, format, h)
	if table == nil {
		return err
	}
	if f.opts.Estimate {
		return f.cut(source, h, table.dialect, func(_ *worker, c *chunk) { c.rows = max(countLines(c.data), 1) })
	}
	if file != nil && f.opts.Skim != nil && !table.dialect.Quoted() && len(h.nextLine()) >= longRow {
		if err := f.cutSpans(source, file, h, table.parse); err != nil {
			return err
		}
	}
	return f.cut(source, h, table.dialect, table.parse)
}

// readError is nil at a clean end of input.
func readError(source Source, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return nil
	}
	return fault.Inputf("%s: %w", source.Name, err)
}

// meter adds the bytes read from one source to a total, if there is one.
type meter struct {
	from  io.Reader
	read  int64
	total *atomic.Int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	m.advanceTo(m.read + int64(n))
	return n, err
}

func (m *meter) advanceTo(read int64) {
	if read > m.read && m.total != nil {
		m.total.Add(read - m.read)
		m.read = read
	}
}
