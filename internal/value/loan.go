package value

import (
	"math/bits"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// Large is the size from which a body is shared and not copied. Copies and fresh memory would make
	// such values load at half the speed ("make bench ONLY=wide-reducer/string-1mb").
	Large = 64 << 10

	blockSlack = 128 << 10 // so that a round size fits together with its key
	smallBlock = 512<<10 + blockSlack
	mostPinned = 8 // how many times its own size a shared body may keep from the pool
)

// block is a pooled buffer. What has been written to it stays as it is until its last holder lets go.
type block struct {
	data    []byte
	holders atomic.Int32
}

// idleBlocks are sorted by size: those of number n have 1<<n bytes and the slack.
var idleBlocks [bits.UintSize]sync.Pool

func blockClass(size int) int { return bits.Len(uint(max(size-blockSlack, Large) - 1)) }

func (b *block) release() {
	if b.holders.Add(-1) == 0 {
		idleBlocks[blockClass(len(b.data))].Put(b)
	}
}

// shares reports whether body lies in the block, which may be nil, and is worth holding it for.
func (b *block) shares(body []byte) bool {
	return b != nil && len(body) >= max(Large, len(b.data)/mostPinned) &&
		reflect.ValueOf(body).Pointer()-reflect.ValueOf(b.data).Pointer() < uintptr(len(b.data))
}

// A Loan lets a reusable buffer take large values without keeping that size for good, and lets batches
// share them. Until Empty, the borrower must not change bytes that it has handed on. The zero Loan is ready.
type Loan struct {
	own  []byte // the buffer from before the loan
	lent *block
}

// Grow returns buffer with room for n more bytes. It invalidates other slices of buffer.
func (l *Loan) Grow(buffer []byte, n int) []byte {
	need := len(buffer) + n
	if need <= max(cap(buffer), Large) {
		return slices.Grow(buffer, n)
	}
	class := blockClass(need)
	lent, _ := idleBlocks[class].Get().(*block)
	if lent == nil {
		lent = &block{data: make([]byte, 1<<class+blockSlack)}
	}
	lent.holders.Store(1)
	grown := append(lent.data[:0], buffer...)
	l.own, l.lent = l.end(buffer), lent
	return grown
}

// Offer lets batches share v's body, if that is large and in the borrowed buffer.
func (l *Loan) Offer(v *Value) { v.block = l.lent }

// Empty returns an empty buffer to go on with. It ends the loan, unless that is of a small block that nobody shares.
func (l *Loan) Empty(buffer []byte) []byte {
	if l.lent == nil || len(l.lent.data) <= smallBlock && l.lent.holders.Load() == 1 {
		return buffer[:0]
	}
	return l.end(buffer)
}

func (l *Loan) end(buffer []byte) []byte {
	if l.lent != nil {
		l.lent.release()
		buffer, *l = l.own, Loan{}
	}
	return buffer[:0]
}
