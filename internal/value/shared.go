package value

import (
	"encoding/binary"
	"slices"
)

// sharedBody is the body of a batch's value that stands in a block, and not in the batch's data.
type sharedBody struct {
	item  int
	body  []byte
	block *block
}

// Shareable reports whether a batch would take v's body without a copy.
func (v *Value) Shareable() bool { return len(v.Body) >= Large && v.block.shares(v.Body) }

// share makes body that of the last value, which has none yet.
func (b *Batch) share(body []byte, in *block) {
	in.holders.Add(1)
	b.shared, b.sharedSize = append(b.shared, sharedBody{len(b.items) - 1, slices.Clip(body), in}), b.sharedSize+len(body)
}

// AddFrom is Add for the element line[at:], where line is in from's buffer and the row has just been started.
// It may overwrite the rest of line, and then does not copy the element.
func (b *Batch) AddFrom(from *Loan, line []byte, at int) {
	last := &b.items[len(b.items)-1]
	if last.entries > 0 || at < binary.MaxVarintLen32 || !from.lent.shares(line[at:]) {
		b.Add(line[at:])
		return
	}
	b.share(BodyInPlace(line, at), from.lent)
	last.entries++
}

// BodyInPlace makes a body of the element text[at:], by writing its length over the bytes before it.
func BodyInPlace(text []byte, at int) []byte {
	length := binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen64), uint64(len(text)-at))
	body := text[at-len(length):]
	copy(body, length)
	return body
}

// unshare copies the last value's body, if it is shared, so that entries can be added to it.
func (b *Batch) unshare() {
	n := len(b.shared) - 1
	if last := b.shared[n]; last.item == len(b.items)-1 {
		b.makeRoom(len(last.body))
		b.data, b.shared, b.sharedSize = append(b.data, last.body...), slices.Delete(b.shared, n, n+1), b.sharedSize-len(last.body)
		last.block.release()
	}
}

func (b *Batch) loadShared(i int, v *Value) {
	if at, found := slices.BinarySearchFunc(b.shared, i, func(s sharedBody, i int) int { return s.item - i }); found {
		v.Body, v.block = b.shared[at].body, b.shared[at].block
	}
}

func (b *Batch) releaseShared() {
	for _, s := range b.shared {
		s.block.release()
	}
	b.shared, b.sharedSize = slices.Delete(b.shared, 0, len(b.shared)), 0
}
