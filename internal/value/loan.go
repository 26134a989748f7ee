package value

import (
	"math/bits"
	"slices"
	"sync"
)

const (
	// leastLoan is the size up to which a buffer keeps what it has grown to.
	leastLoan = 512 << 10
	loanSlack = 128 << 10 // so that a round size fits together with its key
)

// lendable holds buffers by size: number n has room for 1<<n bytes and the slack.
var lendable [bits.UintSize]sync.Pool

// A Loan lets a reusable buffer take a large value without keeping that size for good. Fresh memory for
// each such value would halve the speed ("make bench ONLY=wide-reducer/string-1mb"). The zero Loan is ready.
type Loan struct {
	own  []byte // the buffer from before the loan
	lent *[]byte
}

// Grow returns buffer with room for n more bytes. It invalidates other slices of buffer.
func (l *Loan) Grow(buffer []byte, n int) []byte {
	need := len(buffer) + n
	if need <= cap(buffer) || need <= leastLoan+loanSlack {
		return slices.Grow(buffer, n)
	}
	class := bits.Len(uint(need - loanSlack - 1))
	lent, _ := lendable[class].Get().(*[]byte)
	if lent == nil {
		lent = new(make([]byte, 0, 1<<class+loanSlack))
	}
	grown := append(*lent, buffer...)
	l.own, l.lent = l.Empty(buffer), lent
	return grown
}

// Empty ends the loan, if there is one, and returns an empty buffer to go on with.
func (l *Loan) Empty(buffer []byte) []byte {
	if l.lent != nil {
		lendable[bits.Len(uint(cap(*l.lent)-loanSlack-1))].Put(l.lent)
		buffer, *l = l.own, Loan{}
	}
	return buffer[:0]
}
