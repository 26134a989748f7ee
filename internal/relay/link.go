package relay

import (
	"errors"
	"fmt"
	"math"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"shardload/internal/resp"
)

const (
	// silence is how long a server may send nothing before it counts as frozen.
	silence = 2 * time.Second
	// A request of this size fits the buffer of an idle socket, so writing it cannot block.
	smallRequest = 4 << 10
	// So much is worth a write at once: the server can start on it while more gathers.
	fullWrite = 16 << 10
	// A buffer that has grown beyond this is not kept for reuse.
	keptBuffer = 1 << 20
)

// A link is the one connection to a server. One goroutine writes what has gathered since its last
// write, and another hands replies to the parts that wait. Neither ever waits for a part's owner.
type link struct {
	addr    string
	conn    net.Conn
	runID   string // of the server's process
	wake    signal
	broken  chan struct{}
	waiting atomic.Int32  // parts without their replies
	heard   atomic.Uint64 // reads that have returned
	shunned atomic.Bool   // it broke, or has refused a read since the last survey
	lacks   atomic.Bool   // the last survey found the server without the version

	mu         sync.Mutex
	out, spare []byte
	queue      []*part
	gathered   int // parts in out
	writing    bool
	quiet      bool // the last write had one part
	failure    error
}

func newLink(addr string, conn net.Conn) *link {
	return &link{addr: addr, conn: conn, wake: make(signal, 1), broken: make(chan struct{})}
}

// submit sends p, and finishes it in every case. Only if patient may it wait for the server.
func (l *link) submit(p *part, patient bool) {
	l.mu.Lock()
	if err := l.failure; err != nil {
		l.mu.Unlock()
		p.finish(err)
		return
	}
	l.out, l.queue = append(l.out, p.request...), append(l.queue, p)
	l.gathered++
	first, full := l.gathered == 1, len(l.out) >= fullWrite
	alone := l.waiting.Add(1) == 1 && l.quiet
	l.mu.Unlock()
	switch {
	case full && patient:
		l.flush(math.MaxInt)
	case alone: // with nobody to share a write with, waking the writer would only add delay
		l.flush(smallRequest)
	case first:
		l.wake.raise()
	}
}

func (l *link) write() {
	for {
		select {
		case <-l.broken:
			return
		case <-l.wake:
			runtime.Gosched() // all who are ready to run add their requests to this write
			l.flush(math.MaxInt)
		}
	}
}

// flush writes what has gathered, if that is no more than most. What it leaves, the writer takes on.
func (l *link) flush(most int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writing || len(l.out) == 0 {
		return
	}
	if out := l.out; len(out) <= most {
		l.out, l.writing, l.quiet, l.gathered = l.spare, true, l.gathered == 1, 0
		l.mu.Unlock()
		if _, err := l.conn.Write(out); err != nil {
			_ = l.fail(err)
		}
		l.mu.Lock()
		l.spare, l.writing = reuse(out), false
	}
	if len(l.out) > 0 {
		l.wake.raise()
	}
}

func reuse(buffer []byte) []byte {
	if cap(buffer) > keptBuffer {
		return nil
	}
	return buffer[:0]
}

// Read notes each sign of life, so that a long reply is not taken for silence.
func (l *link) Read(buffer []byte) (int, error) {
	defer l.heard.Add(1)
	return l.conn.Read(buffer)
}

// read runs until the link breaks, and then fails all parts that wait.
func (l *link) read() {
	replies := resp.NewReader(l)
	var taken []*part
	var err error
	for err == nil {
		if err = replies.Await(); err != nil {
			err = l.fail(err)
		}
		l.mu.Lock()
		taken, l.queue = l.queue, taken[:0]
		l.mu.Unlock()
		if len(taken) == 0 && err == nil {
			err = l.fail(resp.ErrProtocol)
		}
		for _, p := range taken {
			if err == nil {
				if err = p.receive(replies); err != nil {
					err = l.fail(err)
				}
			}
			l.waiting.Add(-1)
			p.finish(err)
		}
		clear(taken)
	}
	for _, p := range l.queue { // nothing is added after a failure
		p.finish(err)
	}
}

// fail breaks the link, and returns the first cause.
func (l *link) fail(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure == nil {
		l.failure = fmt.Errorf("lost the connection to %s: %w", l.addr, cause)
		l.shunned.Store(true)
		close(l.broken)
		_ = l.conn.Close()
	}
	return l.failure
}

func (l *link) alive() bool {
	select {
	case <-l.broken:
		return false
	default:
		return true
	}
}

var errSilent = errors.New("it has stopped answering")

// ask gives replies as text, an array as it was sent. It breaks the link if the server falls silent,
// which is what frees the reads that wait on a frozen server: they have no timers of their own.
func (l *link) ask(commands ...[]string) ([]string, error) {
	p := &part{waiter: newWaiter(), splits: make([]int, len(commands))}
	for _, command := range commands {
		p.request = resp.AppendCommand(p.request, command...)
	}
	p.waiter.parts.Store(1)
	l.submit(p, false)
	// Counted in steps, so that a pause of this process is not blamed on the server.
	const steps = 8
	ticker := time.NewTicker(silence / steps)
	defer ticker.Stop()
	for heard, silent := l.heard.Load(), 0; ; {
		select {
		case <-p.waiter.done:
			return p.texts()
		case <-ticker.C:
		}
		if now := l.heard.Load(); now != heard {
			heard, silent = now, 0
		} else if silent++; silent == steps {
			_ = l.fail(errSilent)
		}
	}
}
