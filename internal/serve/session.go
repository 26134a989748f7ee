package serve

import (
	"context"
	"errors"
	"net"
	"time"

	"shardload/internal/relay"
	"shardload/internal/resp"
)

const (
	mostCalls = 1024 // of a pipeline, in one round
	// A round of several commands that brings more than this from one server is done again in
	// smaller ones. With the flush after each round, that bounds what a client holds.
	roundBytes   = 4 << 20
	commandBytes = 256 << 20
	// A client that has not logged in may send no more than this at a time.
	strangerBytes = 16 << 10
)

// A session is one client. Its goroutine takes the requests that have arrived, sends them as one
// batch, writes the replies, and reads again. So a slow client holds up only itself.
type session struct {
	*socket
	server *Server
	id     int64
	batch  *relay.Batch
	parser parser
	args   [][]byte // of all calls
	calls  []call
	most   int // calls in a round

	admitted, resp3, quit bool
	name                  string
	multi                 *transaction
	login                 *time.Timer // drops the client; nil if no password is needed
}

// A call is a read command that waits for its round.
type call struct {
	command int // in reads
	args    [][]byte
}

func newSession(server *Server, conn net.Conn, id int64) *session {
	return &session{socket: newSocket(conn), server: server, id: id,
		batch: server.relay.NewBatch(), most: mostCalls, admitted: server.opts.Password == ""}
}

func (s *session) run() {
	for !s.quit && s.err == nil {
		arrived := len(s.in)
		used := s.take(s.in, false)
		s.flush()
		more := len(s.in) > arrived // read while a write was stuck
		s.discard(used)
		if !more && !s.quit && s.err == nil {
			if s.server.stopping.Load() {
				return
			}
			s.err = s.fill()
		}
	}
}

// take answers the whole requests in input, and returns their size. With together, reads that
// follow each other stay in one round.
func (s *session) take(input []byte, together bool) (used int) {
	for !s.quit && s.err == nil {
		limit := s.server.opts.MaxRequest
		if s.backlog = backlogRequests * limit; !s.admitted {
			limit, s.backlog = min(limit, strangerBytes), 0
		}
		first := len(s.args)
		all, size, err := s.parser.parse(s.args, input[used:], limit)
		if err != nil {
			s.answerCalls(together)
			s.refuse("ERR Protocol error: " + err.Error())
			s.quit = true
		}
		if size == 0 {
			break
		}
		args, request := all[first:], input[used:used+size]
		if s.args, used = all, used+size; len(args) == 0 {
			continue
		}
		i := findRead(args[0])
		if i < 0 || !fits(reads[i].arity, len(args)) || !s.admitted || s.multi != nil {
			s.answerCalls(together)
			s.answerHere(args, request)
			s.flushIfFull()
		} else if s.calls = append(s.calls, call{i, args}); len(s.calls) >= s.most && !together {
			s.answerCalls(false)
		}
	}
	s.answerCalls(together)
	if cap(s.args) > 8*mostCalls || len(input) > keptBuffer { // they would keep a large input alive
		s.args, s.calls = nil, nil
	}
	return used
}

func (s *session) answerCalls(together bool) {
	for calls := s.calls; len(calls) > 0 && s.err == nil; {
		round := calls
		if !together {
			round = calls[:min(len(calls), s.most)]
		}
		s.batch.Limit = roundBytes
		if together || len(round) == 1 {
			s.batch.Limit = commandBytes
		}
		began, sent := time.Now(), s.total()
		err := s.ask(round)
		if errors.Is(err, relay.ErrTooLarge) && s.batch.Limit == roundBytes {
			s.most = max(len(round)/8, 1)
		} else {
			s.server.metrics.observe(round, time.Since(began))
			s.reply(round, err)
			if calls = calls[len(round):]; s.total()-sent < roundBytes/4 {
				s.most = min(2*s.most, mostCalls)
			}
		}
		s.batch.Reset()
	}
	s.calls, s.args = s.calls[:0], s.args[:0]
}

// keys is how many reads a call makes.
func (c call) keys() int {
	if f := reads[c.command].form; f == values || f == count {
		return len(c.args) - 1
	}
	return 1
}

func (s *session) ask(round []call) error {
	for _, c := range round {
		keys := c.keys()
		for _, key := range c.args[1 : 1+keys] {
			s.batch.Add(reads[c.command].name, key, c.args[1+keys:])
		}
	}
	return s.batch.Run(context.Background())
}

func (s *session) reply(round []call, err error) {
	end := 0
	for _, c := range round {
		first, f := end, reads[c.command].form
		if end += c.keys(); err != nil {
			s.refuse("ERR " + err.Error())
			continue
		}
		switch failure := s.batch.Failure(first, end); {
		case failure != nil:
			s.pass(failure, plain, nil)
		case f == count:
			sum := 0
			for i := first; i < end; i++ {
				n, _ := resp.CutHeader(s.batch.Reply(i))
				sum += n
			}
			s.out = resp.AppendHeader(s.out, ':', sum)
		case f == values:
			s.out = resp.AppendArray(s.out, end-first)
			for i := first; i < end && s.err == nil; i++ {
				s.pass(s.batch.Reply(i), plain, nil)
			}
		default:
			s.pass(s.batch.Reply(first), f, c.args)
		}
	}
}

// pass sends a RESP2 reply on, in the client's protocol.
func (s *session) pass(reply []byte, f form, args [][]byte) {
	if reply[0] == '-' {
		s.server.metrics.errors.Add(1)
	}
	if s.resp3 {
		s.out = appendRESP3(s.out, reply, f, args)
	} else {
		s.out = append(s.out, reply...)
	}
	s.flushIfFull()
}

func (s *session) refuse(text string) { s.pass(resp.AppendError(nil, text), plain, nil) }
