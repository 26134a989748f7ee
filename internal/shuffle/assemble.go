package shuffle

import (
	"bytes"
	"slices"

	"shardload/internal/fault"
	"shardload/internal/group"
	"shardload/internal/value"
)

// foldAbove is the size at which the waiting parts of a key are first searched for repeats.
const foldAbove = 8 << 20

// Assembler joins the parts of each key in the order of the input. Where the sources have no
// order, it fails if the result would depend on one.
type Assembler struct {
	joining group.Joining
	joiner  *group.Joiner
	order   Order

	// For Unranked.
	ties Ties
	from *Source // of the last part
	tied bool    // the key has parts from several sources

	// For ByRank: the present key's parts wait, joined by source, until all are there.
	key          []byte
	runs         []run
	size, foldAt int
}

type run struct {
	from *Source
	value.Value
}

// NewAssembler makes an Assembler that hands whole values to sink. For advice, see Ties.
func NewAssembler(joining group.Joining, order Order, advice string, sink group.Sink) *Assembler {
	return &Assembler{
		joining: joining, joiner: group.NewJoiner(joining, sink), order: order,
		ties: Ties{Joining: joining, Advice: advice}, foldAt: foldAbove,
	}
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
	if !bytes.Equal(a.key, part.Key) {
		if err := a.release(); err != nil {
			return err
		}
		a.key = append(a.key[:0], part.Key...)
	}
	if n := len(a.runs); n == 0 || a.runs[n-1].from != from {
		a.runs = slices.Grow(a.runs, 1)[:n+1]
		a.runs[n] = run{from, value.Value{Key: a.key, Body: a.runs[n].Body[:0], Line: part.Line}}
	}
	a.runs[len(a.runs)-1].Join(part)
	if a.size += len(part.Body); a.size > a.foldAt {
		return a.fold()
	}
	return nil
}

// fold drops the entries that others of the same source make needless.
func (a *Assembler) fold() (err error) {
	a.size = 0
	for i := range a.runs {
		r, reducer := &a.runs[i], new(value.Reducer)
		if a.joining.Type == value.List {
			r.Value = reducer.Trim(value.List, a.joining.Bounds, r.Value)
		} else if r.Value, err = reducer.Combine(a.joining.Type, a.joining.Combine, r.Value); err != nil {
			return err
		}
		a.size += len(r.Body)
	}
	if a.foldAt = max(foldAbove, 2*a.size); a.size > value.MaxBody {
		return fault.Inputf("key %s holds more than %d MiB (spread it over several keys)", fault.Quote(a.key), value.MaxBody>>20)
	}
	return nil
}

func (a *Assembler) release() error {
	slices.SortFunc(a.runs, func(x, y run) int { return x.from.compare(*y.from) })
	for i := range a.runs {
		r := &a.runs[i]
		if err := a.joiner.Add(r.Value); err != nil {
			return err
		}
		if cap(r.Body) > 1<<10 { // there may be very many sources
			r.Body = nil
		}
	}
	a.runs, a.size, a.foldAt = a.runs[:0], 0, foldAbove
	return nil
}

// Flush hands over the last key. Call it only if the lines were whole.
func (a *Assembler) Flush() error {
	if err := a.release(); err != nil {
		return err
	}
	return a.joiner.Flush()
}
