package columnar

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// unpack gives a page that is safeToUnpack. Where the codec allows, it unpacks only what is read.
func (c *checker) unpack(codec format.CompressionCodec, page *io.SectionReader, plain int) (_ io.Reader, err error) {
	switch codec {
	case format.Uncompressed:
		return page, nil
	case format.Gzip:
		return gzip.NewReader(page)
	case format.Brotli:
		return brotli.NewReader(page), nil
	case format.Zstd:
		if c.zstd == nil {
			c.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(c.maxPage))) // the options are valid
		}
		return c.zstd, c.zstd.Reset(page)
	}
	c.packed = slices.Grow(c.packed[:0], int(page.Size()))[:page.Size()]
	if _, err := io.ReadFull(page, c.packed); err != nil {
		return nil, err
	}
	c.plain, err = parquet.LookupCompressionCodec(codec).Decode(slices.Grow(c.plain[:0], plain), c.packed)
	return bytes.NewReader(c.plain), err
}

// safeToUnpack reports whether a page is sure to stay within maxPage bytes. It unpacks the page,
// which the library will then do again, only where nothing cheaper can tell.
func safeToUnpack(codec format.CompressionCodec, page *io.SectionReader, plain, maxPage int) bool {
	const bestGzipRatio = 1032
	switch codec {
	case format.Snappy:
		var start [5]byte
		n, _ := page.Read(start[:])
		size, err := s2.DecodedLen(start[:n])
		return err == nil && size <= plain
	case format.Lz4Raw:
		block, _ := io.ReadAll(page)
		_, err := lz4.UncompressBlock(block, make([]byte, min(max(plain, 0), maxPage)))
		return err == nil
	case format.Gzip:
		if page.Size()*bestGzipRatio <= int64(maxPage) {
			return true
		}
		r, err := gzip.NewReader(page)
		return err == nil && endsWithin(r, plain)
	case format.Zstd:
		if isSmallFrame(page, maxPage) {
			return true
		}
		r, err := zstd.NewReader(page, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(maxPage)))
		return err == nil && endsWithin(r, plain)
	case format.Brotli:
		return endsWithin(brotli.NewReader(page), plain)
	default:
		return true
	}
}

func endsWithin(r io.Reader, size int) bool {
	_, err := io.CopyN(io.Discard, r, int64(size)+1)
	return errors.Is(err, io.EOF)
}

// isSmallFrame reports whether the page is one zstd frame with too few blocks to pass most bytes.
// A block unpacks to at most 128 KiB, and starts with 3 bytes (LE): size (21) | type (2) | last (1).
func isSmallFrame(page *io.SectionReader, most int) bool {
	const blockSize, repeatedByte, checksum = 128 << 10, 1, 4
	var frame zstd.Header
	var buffer [zstd.HeaderMaxSize]byte
	if n, _ := page.ReadAt(buffer[:], 0); frame.Decode(buffer[:n]) != nil || frame.Skippable || frame.FrameContentSize > uint64(most) {
		return false
	}
	at := int64(frame.HeaderSize)
	for range most / blockSize {
		if _, err := page.ReadAt(buffer[:3], at); err != nil {
			return false
		}
		block := int64(buffer[0]) | int64(buffer[1])<<8 | int64(buffer[2])<<16
		if at += 3; block>>1&3 == repeatedByte {
			at++
		} else {
			at += block >> 3
		}
		if block&1 != 0 {
			return at+checksum >= page.Size()
		}
	}
	return false
}
