package redistest

import (
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	chunkSize = 16 << 10
	// A delayed direction holds up to this many chunks (64 MB), so that latency
	// does not cap throughput. Otherwise it holds none, so that the sender feels a throttle.
	chunksInFlight = 4096
)

// A Link is a TCP proxy with faults. Each fault holds for present and later
// connections until it is set again. Safe for concurrent use.
type Link struct {
	Addr string // where clients connect

	target   string
	requests *rate.Limiter
	replies  *rate.Limiter
	workers  sync.WaitGroup

	mu          sync.Mutex
	open        map[*tunnel]struct{}
	latency     time.Duration
	dropReplies bool
	blackHole   bool
	random      *rand.Rand // nil without random resets
	meanBytes   int
	untilReset  int
	resets      int
}

// A tunnel is one client's connection and its twin to the target.
type tunnel struct {
	client, server *net.TCPConn
	ctx            context.Context
	cancel         context.CancelFunc
}

type chunk struct {
	data []byte
	due  time.Time
}

// NewLink starts a proxy to target, with no fault yet.
func NewLink(t T, target string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", loopback(0))
	must(t, err)
	l := &Link{
		Addr: listener.Addr().String(), target: target, open: map[*tunnel]struct{}{},
		requests: rate.NewLimiter(rate.Inf, chunkSize), replies: rate.NewLimiter(rate.Inf, chunkSize),
	}
	alive, stop := context.WithCancel(ctx)
	l.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l.workers.Go(func() { l.serve(alive, client.(*net.TCPConn)) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		stop()
		l.workers.Wait()
	})
	return l
}

// Throttle caps each direction, all connections together. 0 lifts the cap.
func (l *Link) Throttle(bytesPerSecond int) {
	limit := rate.Limit(bytesPerSecond)
	if bytesPerSecond == 0 {
		limit = rate.Inf
	}
	for _, limiter := range []*rate.Limiter{l.requests, l.replies} {
		limiter.SetLimit(limit)
		limiter.SetBurst(max(chunkSize, bytesPerSecond/20)) // makes up for waking late
	}
}

// Delay adds to the round trip, half in each direction.
func (l *Link) Delay(roundTrip time.Duration) { l.locked(func() { l.latency = roundTrip / 2 }) }

// DropReplies discards what the target sends, while requests still reach it.
// A connection that lost bytes is reset when the next ones would pass.
func (l *Link) DropReplies(on bool) { l.locked(func() { l.dropReplies = on }) }

// BlackHole is DropReplies for both directions. New connections are still accepted.
func (l *Link) BlackHole(on bool) { l.locked(func() { l.blackHole = on }) }

// Reset breaks every open connection with a TCP reset.
func (l *Link) Reset() {
	l.locked(func() {
		for tn := range l.open {
			l.reset(tn)
		}
	})
}

// ResetRandomly resets a connection in mid-stream once in about meanBytes that
// cross the link, never more than twice that apart. 0 stops it.
func (l *Link) ResetRandomly(seed uint64, meanBytes int) {
	l.locked(func() {
		l.random, l.meanBytes = nil, meanBytes
		if meanBytes > 0 {
			l.random = rand.New(rand.NewPCG(seed, 0))
			l.untilReset = l.random.IntN(2 * meanBytes)
		}
	})
}

// Resets counts the connections that the link has broken, so a test can tell that its fault struck.
func (l *Link) Resets() (n int) {
	l.locked(func() { n = l.resets })
	return n
}

func (l *Link) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

// reset needs l.mu.
func (l *Link) reset(tn *tunnel) {
	if _, open := l.open[tn]; open {
		l.resets++
		delete(l.open, tn)
	}
	tn.abort()
}

func (tn *tunnel) abort() {
	for _, conn := range []*net.TCPConn{tn.client, tn.server} {
		_ = conn.SetLinger(0)
		_ = conn.Close()
	}
	tn.cancel()
}

func (l *Link) serve(alive context.Context, client *net.TCPConn) {
	defer client.Close()
	server, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	defer server.Close()
	tn := &tunnel{client: client, server: server.(*net.TCPConn)}
	tn.ctx, tn.cancel = context.WithCancel(alive)
	defer tn.cancel()
	defer context.AfterFunc(alive, tn.abort)()
	l.locked(func() { l.open[tn] = struct{}{} })
	defer l.locked(func() { delete(l.open, tn) })

	var directions sync.WaitGroup
	directions.Go(func() { l.carry(tn, tn.client, tn.server, l.requests) })
	directions.Go(func() { l.carry(tn, tn.server, tn.client, l.replies) })
	directions.Wait()
}

// carry moves one direction of a tunnel until it ends.
func (l *Link) carry(tn *tunnel, from, to *net.TCPConn, limiter *rate.Limiter) {
	delayed := make(chan chunk, chunksInFlight)
	var undelivered sync.WaitGroup
	l.workers.Go(func() {
		for c := range delayed {
			select {
			case <-time.After(time.Until(c.due)):
			case <-tn.ctx.Done():
			}
			if _, err := to.Write(c.data); err != nil {
				tn.abort()
			}
			undelivered.Done()
		}
	})
	defer close(delayed)

	buffer := make([]byte, chunkSize)
	for lost := false; ; {
		n, err := from.Read(buffer)
		if err != nil || limiter.WaitN(tn.ctx, n) != nil {
			undelivered.Wait()
			_ = to.CloseWrite()
			return
		}
		fate := l.judge(n, from == tn.server)
		switch {
		case fate.drop:
			lost = true
		case lost || fate.keep < n:
			if undelivered.Wait(); !lost {
				_, _ = to.Write(buffer[:fate.keep])
			}
			l.locked(func() { l.reset(tn) })
		case fate.latency > 0:
			undelivered.Add(1)
			delayed <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(fate.latency)}
		default:
			undelivered.Wait()
			if _, err := to.Write(buffer[:n]); err != nil {
				tn.abort()
			}
		}
	}
}

// A fate is what happens to the bytes of one read.
type fate struct {
	drop    bool
	keep    int // if fewer than were read, a reset follows them
	latency time.Duration
}

func (l *Link) judge(n int, isReply bool) fate {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := fate{drop: l.blackHole || isReply && l.dropReplies, keep: n, latency: l.latency}
	if l.random != nil && !f.drop {
		if l.untilReset < n {
			f.keep, l.untilReset = l.untilReset, l.random.IntN(2*l.meanBytes)
		} else {
			l.untilReset -= n
		}
	}
	return f
}
