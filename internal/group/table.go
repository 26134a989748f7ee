package group

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"shardload/internal/value"
)

// table chains the records of one share by key, without moving them.
type table struct {
	borrowed [][]byte // blocks read from disk, which go back to the store
	blocks   [][]byte
	records  []record
	slots    []slot // open addressing
}

type record struct {
	block, offset uint32
	hash          uint32
	next          uint32 // the key's next record; 0 at its last
	follows       bool   // it is not its key's first
}

type slot struct {
	hash uint32
	last uint32 // the key's latest record plus 1
}

var tableSeed = maphash.MakeSeed()

// index makes t describe the records in the given runs of blocks.
func (t *table) index(runs ...[][]byte) {
	t.blocks, t.records = slices.Concat(runs...), t.records[:0]
	for i, block := range t.blocks {
		for at := 0; at < len(block); {
			key, size := value.RecordKey(block[at:])
			t.records = append(t.records, record{block: uint32(i), offset: uint32(at), hash: uint32(maphash.Bytes(tableSeed, key))})
			at += size
		}
	}
	size := 1 << bits.Len(uint(len(t.records)*3/2))
	t.slots = slices.Grow(t.slots[:0], size)[:size]
	clear(t.slots)
	for i := range t.records {
		hash := t.records[i].hash
		at := int(hash) & (size - 1)
		for s := t.slots[at]; s.last != 0; s = t.slots[at] {
			if s.hash == hash && bytes.Equal(t.key(s.last-1), t.key(uint32(i))) {
				t.records[s.last-1].next, t.records[i].follows = uint32(i), true
				break
			}
			at = (at + 1) & (size - 1)
		}
		t.slots[at] = slot{hash, uint32(i) + 1}
	}
}

func (t *table) bytes(i uint32) []byte { return t.blocks[t.records[i].block][t.records[i].offset:] }

func (t *table) key(i uint32) []byte {
	key, _ := value.RecordKey(t.bytes(i))
	return key
}

// each hands every key to the joiner's sink.
func (t *table) each(joiner *Joiner) error {
	var part value.Value
	for i, r := range t.records {
		if r.follows {
			continue
		}
		part.Read(t.bytes(uint32(i)))
		if r.next == 0 {
			if err := joiner.sink(part); err != nil {
				return err
			}
			continue
		}
		err := joiner.Add(part)
		for at := r.next; at != 0 && err == nil; at = t.records[at].next {
			part.Read(t.bytes(at))
			err = joiner.extend(&part)
		}
		if err == nil {
			err = joiner.Flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
