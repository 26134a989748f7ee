package shuffle

import (
	"bytes"
	"slices"

	"shardload/internal/fault"
	"shardload/internal/group"
	"shardload/internal/value"
)

// Assembler passes the parts of each key to a Joiner in the order of the input. Where the sources
// have no order, it fails if the result would depend on one.
type Assembler struct {
	joiner *group.Joiner
	order  Order

	// For Unranked.
	ties *Ties
	from *Source // of the last part
	tied bool    // the key has parts from several sources

	// For ByRank: the present key's parts, and where those of each source begin.
	parts value.Batch
	runs  []run
}

type run struct {
	from       *Source
	start, end int
}

// NewAssembler makes an Assembler. The Joiner is flushed by Flush alone.
func NewAssembler(joiner *group.Joiner, order Order, ties *Ties) *Assembler {
	return &Assembler{joiner: joiner, order: order, ties: ties}
}

// Add copies a part, as Reader.Each gives it.
func (a *Assembler) Add(part value.Value, from *Source) error {
	switch a.order {
	case ByRank:
		return a.hold(part, from)
	case Unranked:
		if err := a.checkTies(part, from); err != nil {
			return err
		}
	case InOrder:
	}
	return a.joiner.Add(part)
}

// checkTies costs nothing for a key that only one source has.
func (a *Assembler) checkTies(part value.Value, from *Source) (err error) {
	held, holding := a.joiner.Held()
	switch {
	case !holding || !bytes.Equal(held.Key, part.Key):
		a.tied = false
	case !a.tied && from != a.from:
		a.tied, err = true, a.ties.Add(held, a.from)
	}
	if a.from = from; a.tied && err == nil {
		err = a.ties.Add(part, from)
	}
	return err
}

func (a *Assembler) hold(part value.Value, from *Source) error {
	if a.parts.Len() > 0 && !bytes.Equal(a.parts.At(0).Key, part.Key) {
		if err := a.release(); err != nil {
			return err
		}
	}
	if len(a.runs) == 0 || a.runs[len(a.runs)-1].from != from {
		a.runs = append(a.runs, run{from: from, start: a.parts.Len()})
	}
	a.parts.Append(part)
	a.runs[len(a.runs)-1].end = a.parts.Len()
	if a.parts.Size() > value.MaxBody {
		return fault.Inputf("key %s holds more than %d MiB", fault.Quote(part.Key), value.MaxBody>>20)
	}
	return nil
}

func (a *Assembler) release() error {
	slices.SortFunc(a.runs, func(x, y run) int { return x.from.compare(*y.from) })
	for _, r := range a.runs {
		for i := r.start; i < r.end; i++ {
			if err := a.joiner.Add(a.parts.At(i)); err != nil {
				return err
			}
		}
	}
	a.parts.Reset()
	a.runs = a.runs[:0]
	return nil
}

// Flush hands over the last key. Call it only if the lines were whole.
func (a *Assembler) Flush() error {
	if err := a.release(); err != nil {
		return err
	}
	return a.joiner.Flush()
}
