// Package group joins the rows of each key into one value.
//
// A Joiner does it for a stream in which a key's rows are adjacent, and a Guard proves that they
// were. A Spool does it for rows in any order. None of them is safe for concurrent use.
package group

import (
	"bytes"

	"shardload/internal/fault"
	"shardload/internal/value"
)

// Sink takes whole values. A value's bytes are valid only during the call.
type Sink func(value.Value) error

// firstCompaction is the size at which a growing value is first searched for repeats.
const firstCompaction = 32 << 20

// Joining says how the parts of a key are joined.
type Joining struct {
	Type    value.Type
	Combine value.Combine
	Bounds  value.Bounds // to cut whole values to
}

// Commutes reports whether the parts of a key give the same value in any order.
func (j Joining) Commutes() bool { return j.Type == value.Set || j.Combine.Numeric() }

// Joiner joins adjacent parts of a key. It holds back the last key until it knows that it is whole.
type Joiner struct {
	joining   Joining
	sink      Sink
	held      value.Value // its slices are its own, or in shared
	shared    value.Batch
	holding   bool
	compactAt int
}

// NewJoiner makes a Joiner that hands values to sink in input order.
func NewJoiner(joining Joining, sink Sink) *Joiner {
	// The encoder itself keeps the last of repeats, at less cost.
	if joining.Combine == value.Last && !joining.Bounds.Any() {
		return &Joiner{joining: joining, sink: sink}
	}
	var reducer value.Reducer
	return &Joiner{joining: joining, sink: func(v value.Value) (err error) {
		if joining.Combine != value.Last {
			if v, err = reducer.Combine(joining.Type, joining.Combine, v); err != nil {
				return err
			}
		}
		return sink(reducer.Trim(joining.Type, joining.Bounds, v))
	}}
}

// AddBatch takes values among which neighbours have different keys.
func (j *Joiner) AddBatch(batch *value.Batch) error {
	last := batch.Len() - 1
	for i := 0; i <= last; i++ {
		var err error
		if i == 0 || i == last {
			err = j.Add(batch.At(i))
		} else if err = j.Flush(); err == nil {
			err = j.sink(batch.At(i))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *Joiner) holds(key []byte) bool { return j.holding && bytes.Equal(j.held.Key, key) }

// Add copies or shares one part of a key.
func (j *Joiner) Add(part value.Value) error {
	if !j.holds(part.Key) {
		if err := j.Flush(); err != nil {
			return err
		}
		if j.holding, j.compactAt = true, firstCompaction; part.Shareable() {
			j.shared.Append(part)
			j.held = j.shared.At(0)
			return j.extend(&value.Value{})
		}
		j.held = value.Value{Key: append(j.held.Key[:0], part.Key...), Body: j.held.Body[:0], Line: part.Line}
	}
	return j.extend(&part)
}

// extend adds a part of the key that is held.
func (j *Joiner) extend(part *value.Value) error {
	j.held.Join(*part)
	if len(j.held.Body) <= j.compactAt {
		return nil
	}
	return j.compact()
}

// compact drops from a growing value what later rows have replaced, and enforces the limit.
func (j *Joiner) compact() (err error) {
	if t := j.joining.Type; t == value.List {
		j.held = new(value.Reducer).Trim(t, j.joining.Bounds, j.held)
	} else if j.held, err = new(value.Reducer).Combine(t, j.joining.Combine, j.held); err != nil {
		return err
	}
	if len(j.held.Body) > value.MaxBody {
		j.holding = false
		return fault.Inputf("key %s holds more than %d MiB, the limit for one key (spread it over several keys)",
			fault.Quote(j.held.Key), value.MaxBody>>20)
	}
	// Never at every part, even just under the limit.
	size := len(j.held.Body)
	j.compactAt = max(firstCompaction, min(4*size, max(value.MaxBody, size+size/8)))
	return nil
}

// Held is the key that is held back, if there is one. It is valid until the next call.
func (j *Joiner) Held() (v value.Value, ok bool) { return j.held, j.holding }

// Flush hands over the key that is held back. Call it at the end, if the input is known to be whole.
func (j *Joiner) Flush() error {
	if !j.holding {
		return nil
	}
	v := j.held
	j.holding = false
	if j.shared.Len() > 0 || cap(v.Body) > firstCompaction {
		defer j.shared.Reset()
		j.held = value.Value{}
	}
	return j.sink(v)
}
