package columnar

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxPageValues is far above the 20,000 rows at which writers end a page.
	maxPageValues = 1 << 25
	// maxOpenValues bounds the pages that are open at once, one of each column.
	maxOpenValues = 4 * maxPageValues
)

// A checker looks at pages before the library does, because that allocates whatever they claim,
// and answers a damaged LZ4 block by doubling its buffer without end.
type checker struct {
	file    io.ReaderAt
	maxPage int

	packed, plain []byte // reused, as are the next two
	values        bytes.Buffer
	zstd          *zstd.Decoder
}

// chunk checks a column's pages in one row group, and gives the most values that one of them has.
func (c *checker) chunk(column *parquet.Column, chunk *format.ColumnMetaData) (most int, err error) {
	if chunk.Codec == format.Lz4 || chunk.Codec == format.LZO {
		return 0, fmt.Errorf("the codec %s is not supported: write the file with snappy, zstd, gzip or lz4_raw", chunk.Codec)
	} else if chunk.Codec != column.Compression().CompressionCodec() {
		return 0, errors.New("its codec differs between row groups, which is not supported")
	}
	at := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		at = chunk.DictionaryPageOffset
	}
	buffered := bufio.NewReaderSize(nil, 512)
	for end := at + chunk.TotalCompressedSize; at < end; {
		header, size, ok := readPageHeader(io.NewSectionReader(c.file, at, end-at), buffered)
		if !ok {
			return 0, fmt.Errorf("the page header at byte %d is damaged", at)
		}
		packed, plain := int(header.CompressedPageSize), int(header.UncompressedPageSize)
		body := io.NewSectionReader(c.file, at+size, int64(packed))
		at += size + int64(packed)
		values := int(max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues, header.DictionaryPageHeader.V.NumValues))
		if at > end || min(packed, plain) < 0 || max(packed, plain) > c.maxPage || values > maxPageValues {
			return 0, fmt.Errorf("a page claims %d values in %d bytes, packed into %d: it is damaged or over the limit of %d MiB",
				values, plain, packed, c.maxPage>>20)
		}
		if err := c.page(runCheck{column, values + padding, c.maxPage}, &header, chunk.Codec, body); err != nil {
			return 0, err
		}
		most = max(most, values)
	}
	return most, nil
}

var errRuns = errors.New("a page is damaged: it holds more than it claims, or than the limit")

func (c *checker) page(runs runCheck, header *format.PageHeader, codec format.CompressionCodec, body *io.SectionReader) error {
	plain, encoding, packedLevels := int(header.UncompressedPageSize), format.Plain, false
	switch v2 := &header.DataPageHeaderV2.V; header.Type {
	case format.DataPage:
		encoding, packedLevels = header.DataPageHeader.V.Encoding, runs.column.MaxDefinitionLevel() > 0
	case format.DataPageV2:
		if !runs.levelsFit(body, []int32{v2.RepetitionLevelsByteLength, v2.DefinitionLevelsByteLength}) {
			return errRuns
		}
		levels, _ := body.Seek(0, io.SeekCurrent)
		body, plain, encoding = io.NewSectionReader(body, levels, body.Size()-levels), plain-int(levels), v2.Encoding
		if v2.IsCompressed.Valid && !v2.IsCompressed.V {
			codec = format.Uncompressed
		}
	}
	if t := runs.column.Type(); t.Kind() == parquet.FixedLenByteArray && !isIndexes(encoding) && int64(runs.values-padding)*int64(t.Length()) > int64(c.maxPage) {
		return errRuns
	}
	if body.Size() == 0 {
		return nil
	}
	if !safeToUnpack(codec, io.NewSectionReader(body, 0, body.Size()), plain, c.maxPage) {
		return errors.New("a page does not unpack to the size that it claims")
	}
	if !packedLevels && !hasCounts(encoding) {
		return nil
	}
	page, err := c.unpack(codec, body, plain)
	if err != nil {
		return fmt.Errorf("a page is damaged: %w", err)
	}
	if packedLevels && !runs.levelsFit(page, nil) {
		return errRuns
	}
	if hasCounts(encoding) {
		c.values.Reset()
		if _, err := c.values.ReadFrom(page); err != nil || !runs.valuesFit(c.values.Bytes(), encoding) {
			return errRuns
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
