package columnar

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// maxPageValues is far above the 20,000 rows at which writers end a page.
const maxPageValues = 1 << 25

// checkPages walks the page headers of a column chunk, because the library allocates whatever
// they claim, and answers a damaged LZ4 block by doubling its buffer without end.
func checkPages(file io.ReaderAt, chunk *format.ColumnMetaData, maxPage int) error {
	if chunk.Codec == format.Lz4 || chunk.Codec == format.LZO {
		return fmt.Errorf("the codec %s is not supported: write the file with snappy, zstd, gzip or lz4_raw", chunk.Codec)
	}
	at := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		at = chunk.DictionaryPageOffset
	}
	buffered := bufio.NewReaderSize(nil, 512)
	for end := at + chunk.TotalCompressedSize; at < end; {
		header, size, ok := readPageHeader(io.NewSectionReader(file, at, end-at), buffered)
		if !ok {
			return fmt.Errorf("the page header at byte %d is damaged", at)
		}
		at += size + int64(header.CompressedPageSize)
		packed, plain := int(header.CompressedPageSize), int(header.UncompressedPageSize)
		values := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues, header.DictionaryPageHeader.V.NumValues)
		if at > end || min(packed, plain) < 0 || max(packed, plain) > maxPage || values > maxPageValues {
			return fmt.Errorf("a page claims %d values in %d bytes, packed into %d: it is damaged or over the limit of %d MiB",
				values, plain, packed, maxPage>>20)
		}
		if v2 := header.DataPageHeaderV2; v2.Valid {
			levels := int(v2.V.RepetitionLevelsByteLength) + int(v2.V.DefinitionLevelsByteLength) // never packed
			if packed, plain = packed-levels, plain-levels; v2.V.IsCompressed.Valid && !v2.V.IsCompressed.V {
				continue
			}
		}
		if packed > 0 && !safeToUnpack(chunk.Codec, io.NewSectionReader(file, at-int64(packed), int64(packed)), plain, maxPage) {
			return errors.New("a page does not unpack to the size that it claims")
		}
	}
	return nil
}

func readPageHeader(section *io.SectionReader, buffered *bufio.Reader) (header format.PageHeader, size int64, ok bool) {
	if buffered.Reset(section); !skipStruct(buffered, 0) {
		return header, 0, false
	}
	read, _ := section.Seek(0, io.SeekCurrent)
	text := make([]byte, read-int64(buffered.Buffered()))
	_, err := section.ReadAt(text, 0)
	return header, int64(len(text)), err == nil && thrift.Unmarshal(new(thrift.CompactProtocol), text, &header) == nil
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
