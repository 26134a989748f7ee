package value

import "bytes"

// Batch is a run of values in one reusable buffer. The zero Batch is empty and ready.
//
// A parser calls Start for each row that has something to store, then Add or AddPair for each of
// the row's entries. Adjacent rows of one key become one value.
type Batch struct {
	Source  string // names the file or stream in messages
	Skimmed int    // bytes in the entries that were left out, at the reader's wish

	data  []byte
	loan  Loan
	items []item

	shared     []sharedBody // in the order of items
	sharedSize int
}

// item locates a value in data. The body ends where the next key starts.
type item struct {
	key, body     int
	entries, rows uint32
	ttl, line     int64
}

// Start begins a row. It copies the key. A ttl of 0 means that the row gives none.
func (b *Batch) Start(key []byte, ttl, line int64) {
	if n := len(b.items); n > 0 {
		if last := &b.items[n-1]; bytes.Equal(b.data[last.key:last.body], key) {
			last.rows++
			if ttl != 0 {
				last.ttl = ttl
			}
			if len(b.shared) > 0 {
				b.unshare()
			}
			return
		}
	}
	it := b.push(key)
	it.entries, it.rows, it.ttl, it.line = 0, 1, ttl, line
}

// push adds an item for the caller to fill in. Here and in Load, fields are set one by one:
// copying a struct that was just written stalls until every earlier store has reached the cache.
func (b *Batch) push(key []byte) *item {
	n := len(b.items)
	if n == cap(b.items) {
		b.items = append(b.items, item{})
	}
	b.items = b.items[:n+1]
	it := &b.items[n]
	it.key, it.body = len(b.data), len(b.data)+len(key)
	b.data = append(b.data, key...)
	return it
}

// Continue begins a row that has the key of the one before it, and no TTL. That one must not have used AddFrom.
func (b *Batch) Continue() { b.items[len(b.items)-1].rows++ }

// Add copies an entry of one element into the current row.
func (b *Batch) Add(element []byte) {
	b.makeRoom(len(element))
	b.data = AppendElement(b.data, element)
	b.items[len(b.items)-1].entries++
}

// AddPair copies a field and its value, or a member and its score, into the current row.
func (b *Batch) AddPair(name, content []byte) {
	b.makeRoom(len(content))
	b.data = AppendElement(AppendElement(b.data, name), content)
	b.items[len(b.items)-1].entries++
}

// Append copies or shares a whole value, and puts it at the end of the batch, apart from the one before it.
func (b *Batch) Append(v Value) {
	it := b.push(v.Key)
	it.entries, it.rows, it.ttl, it.line = uint32(v.Len), uint32(v.Rows), v.TTL, v.Line
	if v.Shareable() {
		b.share(v.Body, v.block)
		return
	}
	b.makeRoom(len(v.Body))
	b.data = append(b.data, v.Body...)
}

// makeRoom prepares for n bytes and their lengths, if they are many.
func (b *Batch) makeRoom(n int) {
	if n > 32<<10 {
		b.data = b.loan.Grow(b.data, n+64)
	}
}

// ShiftLines adds n to every value's line.
func (b *Batch) ShiftLines(n int64) {
	for i := range b.items {
		b.items[i].line += n
	}
}

// Len is the number of values.
func (b *Batch) Len() int { return len(b.items) }

// Size is the bytes in all keys and bodies.
func (b *Batch) Size() int { return len(b.data) + b.sharedSize }

// At is value number i. It is valid until the batch changes.
func (b *Batch) At(i int) (v Value) {
	b.Load(i, &v)
	return v
}

// Key is the key of value number i.
func (b *Batch) Key(i int) []byte { return b.data[b.items[i].key:b.items[i].body] }

// Load is At for a loop over many small values.
func (b *Batch) Load(i int, v *Value) {
	it, end := &b.items[i], len(b.data)
	if i+1 < len(b.items) {
		end = b.items[i+1].key
	}
	v.Key, v.Body = b.data[it.key:it.body:it.body], b.data[it.body:end:end]
	v.Len, v.Rows, v.TTL, v.Line = int(it.entries), int(it.rows), it.ttl, it.line
	if v.block = b.loan.lent; len(b.shared) > 0 {
		b.loadShared(i, v)
	}
}

// Reset empties the batch and keeps its buffers, but for one that it borrowed for a large value.
func (b *Batch) Reset() {
	b.releaseShared()
	b.data, b.items, b.Skimmed = b.loan.Empty(b.data), b.items[:0], 0
}

// Cap is the bytes that the batch has room for.
func (b *Batch) Cap() int { return cap(b.data) }
