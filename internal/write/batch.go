package write

import (
	"shardload/internal/encode"
	"shardload/internal/value"
)

// batch is values on their way to one master. Once it is queued, w.mu guards all but the values,
// which no longer change.
type batch struct {
	value.Batch
	care encode.Care
	rows int

	encoding   bool  // the sender is reading it
	answered   int   // leading values whose replies have all come
	answeredAt int64 // the lane's position after them
	failures   []failure
	staged     []stagedKey
}

// failure is a refusal of the values from from up to to.
type failure struct {
	from, to int
	err      error
}

// stagedKey is a staging key and the key that it is meant for.
type stagedKey struct{ name, key string }

func (b *batch) Append(v value.Value) {
	b.Batch.Append(v)
	b.rows += v.Rows
}

// refusals lists, for each value, the first error that it met.
func (b *batch) refusals() []error {
	errs := make([]error, b.Len())
	for _, f := range b.failures {
		for i := f.from; i < f.to; i++ {
			if errs[i] == nil {
				errs[i] = f.err
			}
		}
	}
	return errs
}

func (w *Writer) newBatch() *batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := len(w.spare); n > 0 {
		b := w.spare[n-1]
		w.spare = w.spare[:n-1]
		return b
	}
	return new(batch)
}

// recycle keeps a batch's buffers, unless they have grown large. The caller holds w.mu.
func (w *Writer) recycle(b *batch) {
	if b.Reset(); b.Cap() <= 16*batchBytes && len(w.spare) < 64 {
		*b = batch{Batch: b.Batch}
		w.spare = append(w.spare, b)
	}
}
