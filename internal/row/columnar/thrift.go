package columnar

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// The types of Thrift's compact protocol. A field's header holds a step in field id (4) and
// a type (4); a list's holds a size (4) and its elements' type (4).
const (
	thriftStop = iota
	thriftTrue
	thriftFalse
	thriftByte
	thriftInt16
	thriftInt32
	thriftInt64
	thriftDouble
	thriftBinary
	thriftList
	thriftSet
	_ // a map, which Parquet does not use
	thriftStruct
)

// checkFooter makes sure that each list and string in the footer is as long as it claims.
// The library allocates for a claim before it reads, and a false one can ask for a terabyte.
func checkFooter(file io.ReaderAt, size int64) error {
	var end [8]byte // size of the footer (4, LE) | PAR1
	if _, err := file.ReadAt(end[:], max(0, size-8)); err != nil || string(end[4:]) != "PAR1" {
		return errors.New("it does not end in PAR1, so it is cut short, encrypted or in another format")
	}
	length := int64(binary.LittleEndian.Uint32(end[:]))
	if length > size-8 || !skipThrift(bufio.NewReader(io.NewSectionReader(file, size-8-length, length)), thriftStruct, 0) {
		return errors.New("its footer is damaged")
	}
	return nil
}

// skipThrift passes over one value, and reports whether it is all there.
func skipThrift(r *bufio.Reader, kind byte, depth int) bool {
	const maxDepth = 32
	switch kind {
	case thriftTrue, thriftFalse, thriftByte:
		return skipBytes(r, 1)
	case thriftDouble:
		return skipBytes(r, 8)
	case thriftInt16, thriftInt32, thriftInt64, thriftBinary:
		n, err := binary.ReadUvarint(r)
		return err == nil && (kind != thriftBinary || skipBytes(r, n))
	case thriftList, thriftSet:
		return depth < maxDepth && skipList(r, depth+1)
	case thriftStruct:
		return depth < maxDepth && skipStruct(r, depth+1)
	}
	return false
}

func skipBytes(r *bufio.Reader, n uint64) bool {
	_, err := r.Discard(int(min(n, math.MaxInt32)))
	return err == nil
}

func skipList(r *bufio.Reader, depth int) bool {
	header, err := r.ReadByte()
	size := uint64(header >> 4)
	if size == 15 {
		size, err = binary.ReadUvarint(r)
	}
	for ; err == nil && size > 0; size-- {
		if !skipThrift(r, header&15, depth) {
			return false
		}
	}
	return err == nil
}

func skipStruct(r *bufio.Reader, depth int) bool {
	for {
		header, err := r.ReadByte()
		if err != nil || header == thriftStop {
			return err == nil
		}
		if header>>4 == 0 && !skipThrift(r, thriftInt16, depth) { // the id itself follows
			return false
		}
		if kind := header & 15; kind != thriftTrue && kind != thriftFalse && !skipThrift(r, kind, depth) {
			return false
		}
	}
}
