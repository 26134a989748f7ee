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
	Type value.Type
}

// Joiner joins adjacent parts of a key. It holds back the last key until it knows that it is whole.
type Joiner struct {
	joining   Joining
	sink      Sink
	held      value.Value // owns its slices
	holding   bool
	compactAt int
}

// NewJoiner makes a Joiner that hands values to sink in input order.
func NewJoiner(joining Joining, sink Sink) *Joiner { return &Joiner{joining: joining, sink: sink} }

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

// Add copies one part of a key.
func (j *Joiner) Add(part value.Value) error {
	if !j.holding || !bytes.Equal(j.held.Key, part.Key) {
		if err := j.Flush(); err != nil {
			return err
		}
		j.held = value.Value{Key: append(j.held.Key[:0], part.Key...), Body: j.held.Body[:0], Line: part.Line}
		j.holding, j.compactAt = true, firstCompaction
	}
	j.held.Join(part)
	if len(j.held.Body) <= j.compactAt {
		return nil
	}
	if j.joining.Type != value.List && j.held.Len > 1 {
		j.held = new(value.Folder).Compact(j.joining.Type, j.held)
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
	if cap(v.Body) > firstCompaction {
		j.held.Body = nil
	}
	return j.sink(v)
}
