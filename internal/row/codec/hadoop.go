package codec

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// maxChunk is 128 times the buffer that Hadoop compresses by default.
const maxChunk = 32 << 20

// blockReader reads Hadoop's framing, which has no magic, checksum or end mark. Sizes are
// big-endian, and a block has as many chunks as it takes to make up its plain size:
//
//	block  plain size (4) | chunk...
//	chunk  packed size (4) | raw snappy or LZ4
//
// "hello\n" in LZ4 is 00000006 00000007 60 68656c6c6f0a.
type blockReader struct {
	from   io.Reader
	unpack func(plain, packed []byte, most int) ([]byte, error)

	owed          int // by the current block
	packed, plain []byte
	unread        []byte
}

func (d *Decoder) openHadoopSnappy(r *bufio.Reader) (io.Reader, error) {
	return d.hadoop.reset(r, unpackSnappy), nil
}

func (d *Decoder) openHadoopLZ4(r *bufio.Reader) (io.Reader, error) {
	return d.hadoop.reset(r, unpackLZ4), nil
}

func (b *blockReader) reset(from io.Reader, unpack func([]byte, []byte, int) ([]byte, error)) *blockReader {
	*b = blockReader{from: from, unpack: unpack, packed: b.packed, plain: b.plain}
	return b
}

func (b *blockReader) Read(p []byte) (n int, err error) {
	for len(b.unread) == 0 && err == nil {
		if b.owed == 0 {
			b.owed, err = b.readSize()
		} else if err = b.readChunk(); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
	}
	n = copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, err
}

func (b *blockReader) readSize() (int, error) {
	var size [4]byte
	_, err := io.ReadFull(b.from, size[:])
	return int(binary.BigEndian.Uint32(size[:])), err
}

func (b *blockReader) readChunk() error {
	size, err := b.readSize()
	if err != nil {
		return err
	}
	if size == 0 || size > maxChunk {
		return fmt.Errorf("a chunk claims %d bytes, wanted 1 to %d", size, maxChunk)
	}
	b.packed = slices.Grow(b.packed[:0], size)[:size]
	if _, err := io.ReadFull(b.from, b.packed); err != nil {
		return err
	}
	if b.plain, err = b.unpack(b.plain[:0], b.packed, min(b.owed, maxChunk)); err != nil {
		return err
	}
	b.unread, b.owed = b.plain, b.owed-len(b.plain)
	return nil
}

func unpackSnappy(plain, packed []byte, most int) ([]byte, error) {
	size, err := s2.DecodedLen(packed)
	if err != nil {
		return nil, err
	}
	if size > most {
		return nil, fmt.Errorf("a chunk claims to hold %d bytes, wanted at most %d", size, most)
	}
	return s2.Decode(slices.Grow(plain, size), packed)
}

func unpackLZ4(plain, packed []byte, most int) ([]byte, error) {
	plain = slices.Grow(plain, most)[:most]
	size, err := lz4.UncompressBlock(packed, plain)
	if err != nil {
		return nil, err
	}
	return plain[:size], nil
}
