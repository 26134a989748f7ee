package shuffle

import (
	"bytes"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"

	"shardload/internal/route"
	"shardload/internal/value"
)

// bufferSize is half a pipe, so that a write need not wait for the reader to empty it.
const bufferSize = 32 << 10

// WriterOptions configure a Writer. All sources of a job must agree on the first four.
type WriterOptions struct {
	Partitions int
	Router     route.Router // of a pre-sharded fleet; nil for any other
	Shards     int          // that Router chooses among
	Flags      Flags

	Source Source
	// MaxLine bounds a data line and its newline. It is at least 512.
	MaxLine int
	// Shared says that others write to the same pipe, so that each write must be whole lines
	// of at most MaxLine bytes.
	Shared bool
	// Bundled lets short lines travel together, in lines that may exceed MaxLine.
	Bundled bool
}

// Writer turns one source's values into routed lines. Call Add for each, and then Finish or Abort.
type Writer struct {
	opts       WriterOptions
	out        io.Writer
	buffer     []byte // whole lines
	spare      []byte
	partitions []outlet
	unhashed   []span
	bundler    *bundler
	bundled    []byte // what it has made of the buffer
}

// span is a line in the buffer. Hashing it later spares the wait for bytes that were just stored (BenchmarkWriter).
type span struct{ partition, slot, start, end int32 }

type outlet struct {
	number int
	token  [tokenSize]byte
	tally
}

// NewWriter makes a Writer that buffers its writes to out.
func NewWriter(out io.Writer, opts WriterOptions) *Writer {
	w := &Writer{opts: opts, out: out, partitions: make([]outlet, opts.Partitions), bundler: newBundler(opts)}
	for i := range w.partitions {
		w.partitions[i] = outlet{number: i, token: token(i, opts.Partitions)}
	}
	return w
}

func (w *Writer) partition(key []byte, slot int) *outlet {
	if w.opts.Router == nil {
		return &w.partitions[slot*len(w.partitions)/route.Slots]
	}
	return &w.partitions[(w.opts.Router.Shard(key)*route.Slots+slot)*len(w.partitions)/(w.opts.Shards*route.Slots)]
}

// Add writes a part of a key.
func (w *Writer) Add(v value.Value) error {
	slot, start := route.Slot(v.Key), len(w.buffer)
	p := w.partition(v.Key, slot)
	p.rows += uint64(v.Rows)

	front := appendSlot(append(w.buffer, p.token[0], p.token[1], p.token[2], '\t'), slot)
	line, plain := keyBytes.appendPlain(front, v.Key)
	var form byte
	if !plain || len(v.Key) > longestKey {
		var hashed bool
		if line, hashed = appendEscaped(front, v.Key); hashed {
			form, v.Body = hasKey, append(value.AppendElement(nil, v.Key), v.Body...)
		}
	}
	line = appendNumber(append(line, ' '), w.opts.Source.ID)
	serialAt := len(line)
	line = append(appendNumber(line, p.lines), '\t')
	payloadAt := len(line)
	if line = appendPayload(line, form, &v); len(line)-start < w.opts.MaxLine {
		return w.endLine(p, slot, line, start)
	}
	// The pieces go to the other buffer, since each is longer than the text that it takes.
	w.buffer, w.spare = append(w.spare[:0], line[:start]...), line
	return w.addPieces(p, slot, line[start:serialAt], line[payloadAt], line[payloadAt+1:])
}

func (w *Writer) addPieces(p *outlet, slot int, front []byte, form byte, text []byte) error {
	for form += continues; len(text) > 0; form |= continued {
		start := len(w.buffer)
		line := append(appendNumber(append(w.buffer, front...), p.lines), '\t')
		room := w.opts.MaxLine - (len(line) - start) - len("@\n")
		if len(text) <= room {
			room, form = len(text), form&^continues
		}
		if err := w.endLine(p, slot, append(append(line, form), text[:room]...), start); err != nil {
			return err
		}
		text = text[room:]
	}
	return nil
}

// endLine takes the buffer with a new data line in it from start on.
func (w *Writer) endLine(p *outlet, slot int, buffer []byte, start int) error {
	p.lines++
	w.unhashed = append(w.unhashed, span{int32(p.number), int32(slot), int32(start), int32(len(buffer))})
	if w.buffer = append(buffer, '\n'); len(w.buffer) < bufferSize {
		return nil
	}
	return w.flush()
}

// Finish vouches for the lines, and tells what the source read.
func (w *Writer) Finish(totals Totals) error {
	w.sealLines()
	for i := 0; w.bundler != nil && i < len(w.bundler.bands); i++ {
		if w.buffer = w.bundler.bands[i].close(w.buffer); len(w.buffer) >= bufferSize {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	h := header{Source: w.opts.Source, partitions: len(w.partitions), totals: totals, flags: w.opts.Flags}
	for i := range w.partitions {
		h.partition = i
		w.mark(i, headerMark, h.String())
	}
	for i, p := range w.partitions {
		w.mark(i, trailerMark, p.String())
	}
	return w.flush()
}

// Abort tells every reducer that the source failed. Otherwise one that had no lines from it
// might never know of it.
func (w *Writer) Abort() error {
	w.buffer, w.unhashed = w.buffer[:0], nil
	for i := range w.partitions {
		w.mark(i, headerMark, failedMark)
	}
	return w.flush()
}

func (w *Writer) mark(partition int, mark, payload string) {
	w.buffer = fmt.Appendf(w.buffer, "%s\t%s%s\t%s\n", w.partitions[partition].token[:], mark, appendNumber(nil, w.opts.Source.ID), payload)
}

// sealLines hashes the buffer's new data lines, which are all or none of it, and passes them through the bundler.
func (w *Writer) sealLines() {
	for _, line := range w.unhashed {
		w.partitions[line.partition].hashes += xxhash.Sum64(w.buffer[line.start:line.end])
	}
	if w.bundler != nil && len(w.unhashed) > 0 {
		for _, line := range w.unhashed {
			w.bundled = w.bundler.add(w.bundled, w.buffer[line.start:line.end], int(line.partition), int(line.slot))
		}
		w.buffer, w.bundled = w.bundled, w.buffer[:0]
	}
	w.unhashed = w.unhashed[:0]
}

func (w *Writer) flush() error {
	w.sealLines()
	lines := w.buffer
	for w.buffer = w.buffer[:0]; len(lines) > 0; {
		size := len(lines)
		if w.opts.Shared && size > w.opts.MaxLine {
			if size = bytes.LastIndexByte(lines[:w.opts.MaxLine], '\n') + 1; size == 0 {
				size = bytes.IndexByte(lines, '\n') + 1 // a header with very many flags
			}
		}
		if _, err := w.out.Write(lines[:size]); err != nil {
			return fmt.Errorf("writing routed lines: %w", err)
		}
		lines = lines[size:]
	}
	return nil
}
