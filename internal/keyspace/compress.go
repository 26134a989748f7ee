package keyspace

import (
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"shardload/internal/value"
)

// The compressions. Each value is compressed alone: as one zstd frame, or one raw snappy block.
const (
	Zstd   = "zstd"
	Snappy = "snappy"
)

var (
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		// Only a bad option fails. Readers in Python want the size that a single segment states.
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true),
			zstd.WithSingleSegment(true), zstd.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), 8)))
		return encoder
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(value.MaxBody))
		return decoder
	})
)

// AppendStored appends a string value as it is stored: compressed, if the version is.
func (s Shape) AppendStored(dst, plain []byte) []byte {
	switch s.Compress {
	case Zstd:
		return zstdEncoder().EncodeAll(plain, dst)
	case Snappy:
		dst = slices.Grow(dst, snappy.MaxEncodedLen(len(plain)))
		return dst[:len(dst)+len(snappy.Encode(dst[len(dst):cap(dst)], plain))]
	}
	return append(dst, plain...)
}

// AppendPlain undoes AppendStored.
func (s Shape) AppendPlain(dst, stored []byte) (plain []byte, err error) {
	switch s.Compress {
	case Zstd:
		plain, err = zstdDecoder().DecodeAll(stored, dst)
	case Snappy:
		plain, err = appendUnsnapped(dst, stored)
	default:
		plain = append(dst, stored...)
	}
	if err != nil {
		return dst, fmt.Errorf("the stored value is not valid %s: %w", s.Compress, err)
	}
	return plain, nil
}

func appendUnsnapped(dst, stored []byte) ([]byte, error) {
	size, err := snappy.DecodedLen(stored)
	if err != nil || size > value.MaxBody {
		return nil, snappy.ErrCorrupt
	}
	dst = slices.Grow(dst, size)
	_, err = snappy.Decode(dst[len(dst):len(dst)+size], stored)
	return dst[:len(dst)+size], err
}
