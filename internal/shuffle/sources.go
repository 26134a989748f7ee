package shuffle

import (
	"bytes"
	"fmt"
	"slices"

	"shardload/internal/fault"
)

// Job is what the headers of a partition say.
type Job struct {
	Partition, Partitions int
	Totals                // of all sources
	Order                 Order
}

// Order says how the parts of a key stand in the sorted lines.
type Order int

// The orders.
const (
	InOrder  Order = iota // as in the input
	ByRank                // as in the input, once their sources are put in order of rank
	Unranked              // the sources have no order
)

// sources is what a Reader knows of the sources.
type sources struct {
	all    []*source // by ID, as the lines are
	byID   map[uint64]*source
	recent *source
}

type source struct {
	header
	got   tally
	ended bool
}

func (s *sources) find(id uint64) *source {
	switch {
	case id < uint64(len(s.all)) && s.all[id].ID == id:
		return s.all[id]
	case s.recent == nil || s.recent.ID != id:
		s.recent = s.byID[id]
	}
	return s.recent
}

// Rows counts the rows in the lines that have been read.
func (r *Reader) Rows() (rows int64) {
	for _, s := range r.all {
		rows += int64(s.got.rows)
	}
	return rows
}

// Headers reads the lines that come before the data. It fails unless every source that is known of
// has finished, with the right flags.
func (r *Reader) Headers() (job Job, err error) {
	for err = r.next(); err == nil && r.text != nil && r.sortKey[0] == headerMark[0]; err = r.next() {
		if err := r.readHeader(); err != nil {
			return job, err
		}
	}
	switch {
	case err != nil:
		return job, err
	case r.text == nil:
		return job, r.cutOff()
	case len(r.all) == 0:
		return job, r.headless()
	}
	first := r.all[0]
	job = Job{Partition: first.partition, Partitions: first.partitions}
	for id := range first.Count {
		if r.find(uint64(id)) == nil {
			return job, fault.Inputf("%s: the lines of partitioner %d/%d are missing: it did not finish, or its output was lost",
				r.opts.Name, id, first.Count)
		}
	}
	for _, s := range r.all {
		if job.Rows == 0 {
			job.Absent = s.totals.Absent
		} else if s.totals.Rows > 0 {
			job.Absent = job.Absent.And(s.totals.Absent)
		}
		job.Rows += s.totals.Rows
		job.Rejected += s.totals.Rejected
		job.Empty += s.totals.Empty
	}
	switch {
	case len(r.all) == 1:
	case slices.ContainsFunc(r.all, func(s *source) bool { return s.Rank == "" }):
		job.Order = Unranked
	case !slices.IsSortedFunc(r.all, func(a, b *source) int { return a.compare(b.Source) }):
		job.Order = ByRank
	}
	return job, nil
}

func (r *Reader) readHeader() error {
	id, ok := markSource(r.sortKey, headerMark)
	s := &source{ID: id}
	switch {
	case bytes.HasPrefix(r.sortKey, []byte("!"+product)) && !bytes.HasPrefix(r.sortKey, []byte(headerMark)):
		return r.faultf("the lines were made by another version of the partitioner")
	case ok && string(r.payload) == failedMark:
		return r.faultf("a partitioner failed, so its rows are missing (see its own message)")
	case !ok || !s.parse(r.payload) || token(s.partition, s.partitions) != [tokenSize]byte(r.text):
		return r.damaged()
	}
	if len(r.all) == 0 {
		if made, ours := s.flags.difference(r.opts.Flags, r.opts.Optional); made != "" {
			return fault.Usagef("%s: the lines were made with %s, but the reducer has %s (give both the same flags)", r.opts.Name, made, ours)
		}
	} else if err := r.agree(r.all[0].header, s.header); err != nil {
		return err
	}
	r.all, r.byID[id] = append(r.all, s), s
	return nil
}

// agree checks that two sources are of one job.
func (r *Reader) agree(a, b header) error {
	var one, other string
	switch {
	case a.partitions != b.partitions:
		one, other = fmt.Sprint("--partitions ", a.partitions), fmt.Sprint("--partitions ", b.partitions)
	case a.Count != b.Count:
		one, other = partFlag(a.Source), partFlag(b.Source)
	case a.flags != b.flags:
		one, other = a.flags.difference(b.flags, nil)
	default:
		return nil
	}
	return fault.Usagef("%s: one partitioner had %s, but another had %s (give all the same flags)", r.opts.Name, one, other)
}

func partFlag(s Source) string {
	if s.Count == 0 {
		return "no --part"
	}
	return fmt.Sprintf("--part %d/%d", s.ID, s.Count)
}

func (r *Reader) readTrailers() error {
	for r.text != nil {
		id, ok := markSource(r.sortKey, trailerMark)
		var wrote tally
		if _, err := fmt.Sscanf(string(r.payload), trailerFormat, &wrote.lines, &wrote.rows, &wrote.hashes); !ok || err != nil {
			return r.damaged()
		}
		s := r.find(id)
		switch {
		case s == nil:
			return r.headless()
		case s.got.lines != wrote.lines:
			return r.faultf("%v wrote %d lines for this partition, but %d arrived", s.Source, wrote.lines, s.got.lines)
		case s.got != wrote:
			return r.faultf("the lines of %v were cut off or changed on their way: their checksum is wrong", s.Source)
		}
		s.ended = true
		if err := r.next(); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(r.all, func(s *source) bool { return !s.ended }) {
		return r.cutOff()
	}
	return nil
}

func (r *Reader) cutOff() error {
	return fault.Inputf("%s: the routed lines end before a trailer, so they were cut off", r.opts.Name)
}

func (r *Reader) headless() error {
	return r.faultf("no header came for this line's partitioner: it did not finish, or the lines are not sorted (%s)", sortAdvice)
}
