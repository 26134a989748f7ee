package group

import (
	"fmt"
	"os"

	"github.com/klauspost/compress/s2"
)

// store hands out blocks of memory and keeps the ones that do not fit in a temporary file.
type store struct {
	dir        string
	blockSize  int
	free       [][]byte // empty blocks of blockSize
	slab       []byte   // what is left of the latest
	slabBudget int
	file       *os.File
	size       int64
	packed     []byte
}

// slabSize is the unit in which full blocks are first allocated.
const slabSize = 16 << 20

// extent locates one compressed block in the file.
type extent struct {
	offset       int64
	packed, size uint32
}

// block returns an empty block with room for size bytes.
func (s *store) block(size int) []byte {
	if n := len(s.free); n > 0 && size <= s.blockSize {
		block := s.free[n-1]
		s.free = s.free[:n-1]
		return block
	}
	if size != s.blockSize || s.slabBudget < slabSize && len(s.slab) < size {
		return make([]byte, 0, size)
	}
	if len(s.slab) < size {
		s.slab, s.slabBudget = make([]byte, slabSize), s.slabBudget-slabSize
		preferHugePages(s.slab)
	}
	block := s.slab[:0:size]
	s.slab = s.slab[size:]
	return block
}

func (s *store) recycle(blocks ...[]byte) {
	for _, block := range blocks {
		if cap(block) == s.blockSize {
			s.free = append(s.free, block[:0])
		}
	}
}

func (s *store) write(block []byte) (extent, error) {
	if s.file == nil {
		file, err := os.CreateTemp(s.dir, "shardload-*.spill")
		if err != nil {
			return extent{}, spillError(err)
		}
		s.file = file
		// With no name it is gone when the process ends, however that happens.
		if err := os.Remove(file.Name()); err != nil {
			return extent{}, spillError(err)
		}
	}
	s.packed = s2.EncodeSnappy(s.packed[:cap(s.packed)], block)
	if _, err := s.file.Write(s.packed); err != nil {
		return extent{}, spillError(err)
	}
	at := extent{s.size, uint32(len(s.packed)), uint32(len(block))}
	s.size += int64(len(s.packed))
	return at, nil
}

// read returns a block that the caller recycles.
func (s *store) read(at extent) ([]byte, error) {
	s.packed = append(s.packed[:0], make([]byte, at.packed)...)
	if _, err := s.file.ReadAt(s.packed, at.offset); err != nil {
		return nil, spillError(err)
	}
	block, err := s2.Decode(s.block(max(int(at.size), s.blockSize)), s.packed)
	if err != nil {
		return nil, spillError(err)
	}
	return block, nil
}

func (s *store) close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

func spillError(err error) error {
	return fmt.Errorf("cannot spill to disk: %w (--temp-dir names another folder)", err)
}
