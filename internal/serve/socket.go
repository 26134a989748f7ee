package serve

import (
	"net"
	"slices"
	"time"
)

const (
	firstBuffer = 4 << 10
	keptBuffer  = 256 << 10
	flushAt     = 64 << 10
	// While its replies are stuck, a client may send ahead this many times the largest request.
	backlogRequests = 4
	stuckAfter      = 5 * time.Millisecond
	// A client that takes no more of its replies for this long is dropped.
	deafAfter = time.Minute
)

// A socket is a client's connection and its buffers. They are the session's, but for the time of
// a write that is stuck, when in is readAhead's.
type socket struct {
	conn    net.Conn
	in, out []byte
	sent    int
	err     error // ends the session
	backlog int   // the most that readAhead lets in grow to

	stuck   *time.Timer // runs readAhead
	stopped chan struct{}
}

func newSocket(conn net.Conn) *socket {
	s := &socket{conn: conn, in: make([]byte, 0, firstBuffer), stopped: make(chan struct{}, 1)}
	s.stuck = time.AfterFunc(time.Hour, s.readAhead)
	s.stuck.Stop()
	return s
}

// fill reads once. It moves no byte of in, so what points into that stays valid.
func (s *socket) fill() error {
	if len(s.in) == cap(s.in) {
		s.in = slices.Grow(s.in, len(s.in))
	}
	n, err := s.conn.Read(s.in[len(s.in):cap(s.in)])
	if s.in = s.in[:len(s.in)+n]; n > 0 {
		return nil // the error comes again
	}
	return err
}

// discard drops the first n bytes of in, and suits its size to the client's pipelines.
func (s *socket) discard(n int) {
	switch rest := s.in[n:]; {
	case n == 0:
	case cap(s.in) > keptBuffer:
		s.in = append(make([]byte, 0, len(rest)+flushAt), rest...)
	case len(s.in) == cap(s.in) && cap(s.in) < flushAt:
		s.in = append(make([]byte, 0, 2*cap(s.in)), rest...)
	default:
		s.in = s.in[:copy(s.in, rest)]
	}
}

// total is the size of all replies so far.
func (s *socket) total() int { return s.sent + len(s.out) }

func (s *socket) flushIfFull() {
	if len(s.out) >= flushAt {
		s.flush()
	}
}

func (s *socket) flush() {
	for piece := range slices.Chunk(s.out, keptBuffer) {
		if s.err == nil {
			s.err = s.write(piece)
		}
	}
	if s.sent, s.out = s.total(), s.out[:0]; cap(s.out) > keptBuffer {
		s.out = nil
	}
}

func (s *socket) write(piece []byte) error {
	s.stuck.Reset(stuckAfter)
	_, err := s.conn.Write(piece)
	if !s.stuck.Stop() {
		_ = s.conn.SetReadDeadline(time.Now())
		<-s.stopped
		_ = s.conn.SetDeadline(time.Time{})
	}
	return err
}

// readAhead takes requests while a write is stuck. Most clients send a whole pipeline before they
// read a reply, so without it a long one would leave both sides waiting to write.
func (s *socket) readAhead() {
	_ = s.conn.SetWriteDeadline(time.Now().Add(deafAfter))
	for len(s.in) < s.backlog && s.fill() == nil {
	}
	s.stopped <- struct{}{}
}
