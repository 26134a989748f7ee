package columnar

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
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
		section := io.NewSectionReader(file, at, end-at)
		buffered.Reset(section)
		var header format.PageHeader
		if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(buffered)).Decode(&header); err != nil {
			return fmt.Errorf("the page header at byte %d is damaged", at)
		}
		read, _ := section.Seek(0, io.SeekCurrent)
		at += read - int64(buffered.Buffered()) + int64(header.CompressedPageSize)
		packed, plain := int(header.CompressedPageSize), int(header.UncompressedPageSize)
		values := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues, header.DictionaryPageHeader.V.NumValues)
		if at > end || min(packed, plain) < 0 || max(packed, plain) > maxPage || values > maxPageValues {
			return fmt.Errorf("a page claims %d values in %d bytes, packed into %d: it is damaged or over the limit of %d MiB",
				values, plain, packed, maxPage>>20)
		}
		if v2 := header.DataPageHeaderV2; v2.Valid {
			levels, _ := buffered.Discard(int(v2.V.RepetitionLevelsByteLength) + int(v2.V.DefinitionLevelsByteLength))
			if packed, plain = packed-levels, plain-levels; v2.V.IsCompressed.Valid && !v2.V.IsCompressed.V {
				continue
			}
		}
		if packed > 0 && !unpacksWithin(chunk.Codec, buffered, packed, plain) {
			return errors.New("a page does not unpack to the size that it claims")
		}
	}
	return nil
}

func unpacksWithin(codec format.CompressionCodec, page *bufio.Reader, packed, plain int) bool {
	switch codec {
	case format.Snappy:
		start, _ := page.Peek(min(packed, 5))
		size, err := s2.DecodedLen(start)
		return err == nil && size <= plain
	case format.Lz4Raw:
		block := make([]byte, packed)
		if _, err := io.ReadFull(page, block); err != nil {
			return false
		}
		_, err := lz4.UncompressBlock(block, make([]byte, max(plain, 0)))
		return err == nil
	default:
		return true
	}
}
