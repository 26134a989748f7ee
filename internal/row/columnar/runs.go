package columnar

import (
	"encoding/binary"
	"io"
	"math/bits"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// padding is more than any writer adds to a page's last run.
const padding = 4096

// A runCheck reads the counts inside a data page, for which the library also allocates unasked.
//
//	page     repetition levels | definition levels | values
//	levels   size (4, LE; in version 2 it is in the header) | run...
//	run      count<<1 (varint) | value, or: groups<<1|1 | groups of 8 bit-packed values
//	deltas   block size | miniblocks | count | first value (varints) | block...
type runCheck struct {
	column   *parquet.Column
	values   int // that the header claims, with padding
	maxBytes int
}

// levelsFit reads both kinds of levels. sizes is nil if each starts with its own.
func (c runCheck) levelsFit(page io.Reader, sizes []int32) bool {
	for i, highest := range [...]int{c.column.MaxRepetitionLevel(), c.column.MaxDefinitionLevel()} {
		var size int32
		if sizes != nil {
			size = sizes[i]
		} else if highest > 0 && binary.Read(page, binary.LittleEndian, &size) != nil {
			return false
		}
		if size < 0 || int(size) > 2*c.values {
			return false
		}
		levels := make([]byte, size)
		if _, err := io.ReadFull(page, levels); err != nil || highest > 0 && !c.runsFit(levels, bits.Len(uint(highest))) {
			return false
		}
	}
	return true
}

// hasCounts reports whether a few bytes in this encoding can stand for any number of values.
func hasCounts(encoding format.Encoding) bool {
	return encoding != format.Plain && encoding != format.ByteStreamSplit
}

// isIndexes reports whether a data page points into a dictionary.
func isIndexes(encoding format.Encoding) bool {
	return encoding == format.RLEDictionary || encoding == format.PlainDictionary //nolint:staticcheck // Spark writes the older name
}

func (c runCheck) valuesFit(data []byte, encoding format.Encoding) bool {
	switch {
	case len(data) == 0:
	case isIndexes(encoding):
		return c.runsFit(data[1:], int(data[0]))
	case encoding == format.RLE:
		return c.column.Type().Kind() == parquet.Boolean && c.runsFit(data[min(4, len(data)):], 1)
	case encoding == format.DeltaBinaryPacked, encoding == format.DeltaLengthByteArray:
		_, ok := c.skipDeltas(data)
		return ok
	case encoding == format.DeltaByteArray:
		return c.prefixedFit(data)
	}
	return true
}

func (c runCheck) runsFit(data []byte, width int) bool {
	for left := uint64(c.values); len(data) > 0; {
		header, n := binary.Uvarint(data)
		count, size := header>>1, (width+7)/8
		if n <= 0 {
			return true // the library stops here too
		} else if count > left {
			return false
		}
		if header&1 != 0 || count == 0 {
			count, size = 8*count, int(count)*width
		}
		if count > left {
			return false
		}
		data, left = data[min(n+size, len(data)):], left-count
	}
	return true
}

// skipDeltas gives what follows a sequence of deltas.
func (c runCheck) skipDeltas(data []byte) (rest []byte, ok bool) {
	next := func() uint64 {
		number, n := binary.Uvarint(data)
		data, ok = data[max(n, 0):], ok && n > 0
		return number
	}
	ok = true
	const largestBlock = 1 << 16 // that the library takes
	block, miniblocks, count, _ := next(), next(), next(), next()
	if !ok || count > uint64(c.values) || block > largestBlock || miniblocks == 0 || miniblocks > block {
		return nil, false
	}
	each := int(block / miniblocks)
	for left := int(count) - 1; left > 0 && ok; {
		next() // the least delta
		widths := data[:min(int(miniblocks), len(data))]
		data = data[len(widths):]
		for ; len(widths) > 0 && left > 0; widths, left = widths[1:], left-each {
			data = data[min(each*int(widths[0])/8, len(data)):]
		}
	}
	return data, ok
}

// prefixedFit adds up strings that each repeat the start of the one before: prefix lengths | suffix lengths | suffixes.
func (c runCheck) prefixedFit(data []byte) bool {
	total := int64(0)
	for range 2 {
		rest, ok := c.skipDeltas(data)
		if !ok {
			return false
		}
		lengths, err := parquet.DeltaBinaryPacked.DecodeInt32(nil, data)
		for _, length := range lengths {
			total += int64(uint32(length))
		}
		if data = rest; err != nil || total > int64(c.maxBytes) {
			return false
		}
	}
	return true
}
