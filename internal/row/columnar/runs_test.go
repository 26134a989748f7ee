package columnar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// craftedPage has eight values. Its levels are those of an optional column.
type craftedPage struct {
	kind           format.Type
	encoding       format.Encoding
	levels, values []byte
}

// file holds the page, after a dictionary of one number.
func (p craftedPage) file(t *testing.T, codec compress.Codec, version int) []byte {
	file := []byte("PAR1")
	add := func(v any) int {
		text, err := thrift.Marshal(new(thrift.CompactProtocol), v)
		if err != nil {
			t.Fatal(err)
		}
		file = append(file, text...)
		return len(text)
	}
	addPage := func(header *format.PageHeader, bare, body []byte) {
		packed, _ := codec.Encode(nil, body)
		header.CompressedPageSize, header.UncompressedPageSize = int32(len(bare)+len(packed)), int32(len(bare)+len(body))
		add(header)
		file = slices.Concat(file, bare, packed)
	}
	if p.encoding == format.RLEDictionary {
		addPage(&format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: 1})}, nil, make([]byte, 8))
	}
	if version == 1 {
		header := format.DataPageHeader{NumValues: 8, Encoding: p.encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE}
		addPage(&format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}, nil, slices.Concat(sized(p.levels), p.values))
	} else {
		header := format.DataPageHeaderV2{NumValues: 8, NumRows: 8, Encoding: p.encoding, DefinitionLevelsByteLength: int32(len(p.levels))}
		addPage(&format.PageHeader{Type: format.DataPageV2, DataPageHeaderV2: thrift.New(header)}, p.levels, p.values)
	}
	chunk := format.ColumnMetaData{
		Type: p.kind, PathInSchema: []string{"v"}, Codec: codec.CompressionCodec(), NumValues: 8, DataPageOffset: 4, TotalCompressedSize: int64(len(file) - 4),
	}
	size := add(&format.FileMetaData{
		Schema: []format.SchemaElement{
			{Name: "root", NumChildren: thrift.New(int32(1))},
			{Name: "v", Type: thrift.New(p.kind), RepetitionType: thrift.New(format.Optional)},
		},
		NumRows: 8, RowGroups: []format.RowGroup{{NumRows: 8, Columns: []format.ColumnChunk{{MetaData: chunk}}}},
	})
	return append(binary.LittleEndian.AppendUint32(file, uint32(size)), "PAR1"...)
}

func sized(data []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(data))), data...)
}

func TestLyingRuns(t *testing.T) {
	repeat := func(count uint64, value ...byte) []byte { return append(binary.AppendUvarint(nil, count<<1), value...) }
	// Blocks of 128 in 4 miniblocks, in which all numbers are 0.
	zeros := func(count uint64) []byte {
		return append(binary.AppendUvarint([]byte{0x80, 1, 4}, count), 0, 0, 0, 0, 0, 0)
	}
	present := repeat(8, 1)
	for name, page := range map[string]func(count uint64) craftedPage{
		"levels": func(n uint64) craftedPage {
			return craftedPage{format.Int64, format.Plain, repeat(n, 1), make([]byte, 64)}
		},
		"indexes": func(n uint64) craftedPage {
			return craftedPage{format.Int64, format.RLEDictionary, present, append([]byte{1}, repeat(n, 0)...)}
		},
		"bit-packed indexes": func(n uint64) craftedPage {
			return craftedPage{format.Int64, format.RLEDictionary, present, binary.AppendUvarint([]byte{0}, n/8<<1|1)}
		},
		"booleans": func(n uint64) craftedPage {
			return craftedPage{format.Boolean, format.RLE, present, sized(repeat(n, 1))}
		},
		"deltas": func(n uint64) craftedPage {
			return craftedPage{format.Int64, format.DeltaBinaryPacked, present, zeros(n)}
		},
		"lengths": func(n uint64) craftedPage {
			return craftedPage{format.ByteArray, format.DeltaLengthByteArray, present, zeros(n)}
		},
		"suffixes": func(n uint64) craftedPage {
			return craftedPage{format.ByteArray, format.DeltaByteArray, present, append(zeros(8), zeros(n)...)}
		},
	} {
		for _, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Brotli, &parquet.Lz4Raw} {
			for version := 1; version <= 2; version++ {
				place := fmt.Sprintf("%s, %s, version %d", name, codec, version)
				if rows, err := countRows(page(8).file(t, codec, version)); rows != 8 || !errors.Is(err, io.EOF) {
					t.Errorf("%s: an honest page gives %d rows, and %v", place, rows, err)
				}
				lie := page(1<<29).file(t, codec, version)
				before := allocated()
				_, err := countRows(lie)
				if spent := allocated() - before; !errors.Is(err, errRuns) || spent > 32<<20 {
					t.Fatalf("%s: a lie cost %d MiB, and gives %v", place, spent>>20, err)
				}
			}
		}
	}
}

func TestPrefixesThatOutgrowTheLimit(t *testing.T) {
	for size, want := range map[int]error{100_000: io.EOF, 200_000: errRuns} {
		offsets := make([]uint32, 9)
		for i := range offsets {
			offsets[i] = uint32(i * size)
		}
		values, _ := parquet.DeltaByteArray.EncodeByteArray(nil, make([]byte, 8*size), offsets)
		page := craftedPage{format.ByteArray, format.DeltaByteArray, []byte{16, 1}, values}
		if _, err := countRows(page.file(t, &parquet.Snappy, 1)); !errors.Is(err, want) {
			t.Errorf("eight equal strings of %d bytes: %v", size, err)
		}
	}
}

func countRows(file []byte) (int64, error) {
	r, err := Open(bytes.NewReader(file), int64(len(file)), 1<<20)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	if err := r.Select(0, false); err != nil {
		return 0, err
	}
	_, rows, err := r.Next(nil, 1<<20)
	return rows, err
}
