// Package plan tells, before a load, how large it is, whether it fits, and how to run it.
//
// Take reads a sample of the input, Sample.Estimate scales it up to a Plan, and Job.Commands
// spells out the ways to run it.
package plan

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"

	"shardload/internal/group"
	"shardload/internal/row"
	"shardload/internal/value"
)

// leastBite is the least that is read of one file, since the reader's own read-ahead blurs a smaller count.
const leastBite = 16 << 20

// Sample is part of the input, grouped by key.
type Sample struct {
	Totals      row.Totals
	Read, Total int64 // bytes, as stored

	// In the spool a value's Rows counts its runs: stretches of adjacent rows with its key.
	spool *group.Spool
	last  []byte
}

var errEnough = errors.New("enough was read")

// Take reads about budget bytes of the sources into spool, from files all over the list.
// total is the size of the whole input where the sources are only a sample of it, and else 0.
func Take(ctx context.Context, sources []row.Source, opts row.Options, spool *group.Spool, budget, total int64) (*Sample, error) {
	s := &Sample{spool: spool}
	streams := false
	for _, source := range sources {
		s.Total, streams = s.Total+max(source.Size, 0), streams || source.Size < 0
	}
	var err error
	switch {
	case streams && total == 0: // nothing else tells its size
		err = s.read(ctx, sources, opts, 0)
	case streams:
		err = s.read(ctx, sources, opts, budget)
	case s.Total <= budget:
		err = s.read(ctx, sources, opts, 0)
		s.Read = s.Total
	default:
		bite := max(budget/int64(len(sources)), min(budget, leastBite))
		for _, i := range spread(len(sources)) {
			if err = s.read(ctx, sources[i:i+1], opts, bite); err != nil || s.Read >= budget {
				break
			}
		}
	}
	s.Total = max(s.Total, s.Read, total)
	return s, err
}

// spread lists 0 to n-1 so that every beginning of the list is spread evenly: 0, 4, 2, 6, 1, 3, 5, 7.
func spread(n int) []int {
	order, step := []int{0}, 1
	for step < n {
		step *= 2
	}
	for ; step > 1; step /= 2 {
		for i := step / 2; i < n; i += step {
			order = append(order, i)
		}
	}
	return order
}

// read stops after limit bytes, unless that is 0.
func (s *Sample) read(ctx context.Context, sources []row.Source, opts row.Options, limit int64) error {
	opts.Progress = new(atomic.Int64)
	opts.MaxBadRows -= s.Totals.Rejected
	whole := len(sources) == 1 && sources[0].Size >= 0 && sources[0].Size <= limit+limit/4
	var read int64
	totals, err := row.Read(ctx, sources, opts, func(batch *value.Batch) error {
		for i := range batch.Len() {
			v := batch.At(i)
			if v.Rows = 1; i == 0 && bytes.Equal(v.Key, s.last) {
				v.Rows = 0
			}
			if err := s.spool.Add(v); err != nil {
				return err
			}
		}
		s.last = append(s.last[:0], batch.At(batch.Len()-1).Key...)
		if read = opts.Progress.Load(); limit > 0 && read >= limit && !whole {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	} else {
		read = opts.Progress.Load()
	}
	s.Read += read
	s.Totals.Rows += totals.Rows
	s.Totals.Rejected += totals.Rejected
	s.Totals.Empty += totals.Empty
	return err
}

// growth says by how much the whole input exceeds the sample, in rows and in keys.
//
// Keys that come in several runs are fewer than their rows suggest. The estimate is the first-order
// jackknife of Haas and Stokes: the more runs belong to keys that were seen only once, the more keys
// are still unseen. If all do, keys grow as rows do, and if none does, all keys have been seen.
func (s *Sample) growth(ctx context.Context) (rows, keys float64, err error) {
	if s.Read == s.Total || s.Read == 0 {
		return 1, 1, nil
	}
	var runs, once float64
	err = s.spool.Each(ctx, func(v value.Value) error {
		if runs += float64(v.Rows); v.Rows == 1 {
			once++
		}
		return nil
	})
	rows = float64(s.Total) / float64(s.Read)
	if runs == 0 {
		return rows, rows, err
	}
	return rows, runs / (runs - once + once/rows), err
}
