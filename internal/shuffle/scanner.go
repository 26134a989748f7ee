package shuffle

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"shardload/internal/fault"
)

// routedLine is a line without its newline. The other two slices point into text, which is nil at the end.
type routedLine struct {
	text, sortKey, payload []byte
	number                 int64
}

// scanner gives the lines of a sorted stream in order, those in bundles included.
type scanner struct {
	routedLine // the present one

	name    string
	in      *bufio.Reader
	ahead   routedLine // the latest in the stream
	waiting bool       // it has not had its turn
	before  []byte     // its token and sort key, kept for the next
	held    unbundler
}

// next moves on a line. A held line must wait for a later one, since the stream may end anywhere.
func (s *scanner) next() error {
	for {
		if !s.waiting {
			if err := s.read(); err != nil || s.text == nil {
				return err
			}
			if s.held.isEmpty() && !isBundle(s.sortKey) {
				return nil
			}
			s.ahead, s.waiting = s.routedLine, true
		}
		if s.held.take(&s.routedLine, &s.ahead) {
			return nil
		}
		if s.routedLine, s.waiting = s.ahead, false; !isBundle(s.sortKey) {
			return nil
		}
		if !s.held.add(&s.routedLine) {
			return s.damaged()
		}
	}
}

// read takes the stream's next line, and checks that it is whole, of the same partition and in order.
func (s *scanner) read() error {
	line, err := s.in.ReadSlice('\n')
	s.ahead.number++
	s.number = s.ahead.number
	switch {
	case err == nil:
	case errors.Is(err, bufio.ErrBufferFull):
		return s.faultf("the line is far too long for a routed line")
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("%s: %w", s.name, err)
	case len(line) > 0:
		return s.faultf("the routed lines stop in the middle of this one, so they were cut off")
	default:
		s.text = nil
		return nil
	}
	var ok bool
	s.text = line[:len(line)-1]
	if s.sortKey, s.payload, ok = fields(s.text); !ok {
		return s.damaged()
	}
	front := line[:tokenSize+1+len(s.sortKey)]
	if s.number > 1 {
		if [tokenSize]byte(front) != [tokenSize]byte(s.before) {
			return s.faultf("the line is of a second partition, but a reducer takes one " +
				"(give the partitioner --partitions 1, or shuffle the lines by their first field)")
		}
		if order := bytes.Compare(s.before, front); order == 0 {
			return s.faultf("the line has the sort key of the one before it: it is doubled, or two partitioners had the same --part")
		} else if order > 0 {
			return s.faultf("the line is out of order (%s)", sortAdvice)
		}
	}
	s.before = append(s.before[:0], front...)
	return nil
}

const sortAdvice = "routed lines must be sorted by their bytes, as by LC_ALL=C sort"

func (s *scanner) faultf(format string, args ...any) error {
	return fault.Inputf("%s:%d: %s", s.name, s.number, fmt.Sprintf(format, args...))
}

func (s *scanner) damaged() error {
	return s.faultf("%s is not a routed line: it was cut off or changed, or mixed with other output", fault.Quote(s.text))
}
