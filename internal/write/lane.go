package write

import (
	"iter"
	"net"
	"slices"
	"sync"
	"time"

	"shardload/internal/encode"
	"shardload/internal/resp"
)

// lane is one connection to one master, with the batches that depend on it. It ends at its first
// trouble, and recovery starts another. w.mu guards it, and its methods expect that lock to be held
// unless they say otherwise.
//
// A position is a count of the request bytes sent on the lane.
type lane struct {
	w    *Writer
	m    *master
	wake sync.Cond // for the sender and the receiver
	conn *resp.Conn

	writing sync.Mutex // keeps prod from cutting into a request

	queue  []*batch // not yet begun
	queued int      // their bytes
	held   []*batch // begun and not confirmed, oldest first
	flight []frame  // sent and not answered, oldest first

	sent      int64 // position
	answered  int64 // position up to which the master has replied
	confirmed int64 // position up to which the master and its replicas have answered
	checks    checks
	pace      pace
	heard     time.Time     // when the master last showed life while we waited for it
	silent    time.Duration // how long it had kept us waiting when the lane failed

	ready    bool  // connected, and the master has been examined
	draining bool  // nothing more will be queued for now
	refused  error // the first refusal: nothing new is sent, but what is in flight gets confirmed
	failed   error // the connection is given up
	ended    bool
}

// frame is one write to the socket: a request for a batch, or a checkpoint.
type frame struct {
	batch *batch
	steps []encode.Step
	check *checkpoint
	end   int64 // position
}

// lane returns the lane to addr, starting one if there is none.
func (w *Writer) lane(addr string) *lane {
	if l := w.lanes[addr]; l != nil {
		return l
	}
	l := &lane{w: w, m: w.master(addr), heard: time.Now()}
	l.wake.L = &w.mu
	w.lanes[addr] = l
	w.running.Go(l.run)
	return l
}

func (l *lane) enqueue(b *batch) {
	l.queue = append(l.queue, b)
	l.queued += b.Size()
	l.wake.Broadcast()
}

// crowded reports whether enough is queued to bridge a hiccup of the producer.
func (l *lane) crowded() bool { return l.queued > 16*batchBytes || len(l.queue) > 16 }

// trouble is why the lane sends no more, or nil.
func (l *lane) trouble() error {
	if l.failed != nil && (l.refused == nil || isFinal(l.failed)) {
		return l.failed
	}
	return l.refused
}

// idle reports whether all that the lane was given is confirmed and checked.
func (l *lane) idle() bool {
	return l.ready && l.trouble() == nil && len(l.queue)+len(l.held)+len(l.flight) == 0 && !l.checkDue() && !l.m.hasNewFollowers() && !l.m.meeting
}

func (l *lane) refuse(err error) {
	if l.failed != nil {
		return
	}
	if l.refused == nil || isFinal(err) && !isFinal(l.refused) {
		l.refused = err
	}
	l.w.troubled = true
	l.notify()
}

func (l *lane) fail(err error) {
	if l.failed == nil {
		l.failed = err
		if len(l.flight) > 0 || !l.ready {
			l.silent = min(time.Since(l.heard), l.w.silence()) // beyond that, this process stood still
		}
		if l.conn != nil {
			_ = l.conn.Close()
		}
	}
	l.w.troubled = true
	l.notify()
}

func (l *lane) notify() {
	l.wake.Broadcast()
	l.w.changed.Signal()
}

// run is the sender's goroutine. It takes the lock itself.
func (l *lane) run() {
	var helpers sync.WaitGroup
	watcher, err := l.connect()
	l.w.mu.Lock()
	if err == nil {
		helpers.Go(l.receive)
		helpers.Go(func() { l.watch(watcher) })
		l.ready = true
		l.notify()
		err = l.sendAll()
		l.confirmRest()
	}
	l.fail(err)
	l.w.mu.Unlock()
	if watcher != nil {
		_ = watcher.Close()
	}
	helpers.Wait()
	l.w.mu.Lock()
	l.ended = true
	l.notify()
	l.w.mu.Unlock()
}

// confirmRest sees the writes that went through confirmed, so that they need not be sent again.
func (l *lane) confirmRest() {
	if l.failed == nil && l.sent > l.confirmed {
		l.checkpoint()
	}
	for l.failed == nil && len(l.flight) > 0 {
		l.wake.Wait()
	}
}

// transmit writes a frame's bytes. It releases the lock meanwhile.
func (l *lane) transmit(f frame, parts iter.Seq[[]byte]) {
	if len(l.flight) == 0 {
		l.heard = time.Now()
	}
	l.flight = append(l.flight, f)
	l.wake.Broadcast()
	l.w.mu.Unlock()
	l.writing.Lock()
	err := l.write(parts)
	l.writing.Unlock()
	l.w.mu.Lock()
	// The receiver has the better story if the server said why it hung up, so it goes first.
	for err != nil && l.failed == nil && len(l.flight) > 0 {
		l.wake.Wait()
	}
	if err != nil {
		l.fail(l.socketError(err))
	}
}

// write sends in slices, so that a huge value on a slow link counts as progress. It needs no lock.
func (l *lane) write(parts iter.Seq[[]byte]) error {
	for part := range parts {
		for slice := range slices.Chunk(part, 1<<20) {
			if len(part) > len(slice) {
				_ = l.conn.SetReadDeadline(time.Now().Add(l.w.silence()))
			}
			if _, err := l.conn.Write(slice); err != nil {
				return err
			}
		}
	}
	return nil
}

// sleep waits for news, or for d to pass.
func (l *lane) sleep(d time.Duration) {
	timer := time.AfterFunc(d, func() {
		l.w.mu.Lock()
		defer l.w.mu.Unlock()
		l.wake.Broadcast()
	})
	l.wake.Wait()
	timer.Stop()
}

// release counts and recycles the leading batches that are confirmed.
func (l *lane) release() {
	for len(l.held) > 0 {
		b := l.held[0]
		if b.encoding || b.answered < b.Len() || len(b.failures) > 0 || b.answeredAt > l.confirmed {
			return
		}
		l.w.count(b.Len(), b.rows, l.m.replicas)
		l.w.recycle(b)
		l.held = slices.Delete(l.held, 0, 1)
	}
}

// adoptConn makes conn the lane's, so that fail closes it. It takes the lock itself.
func (l *lane) adoptConn(conn *resp.Conn) error {
	l.w.mu.Lock()
	defer l.w.mu.Unlock()
	if l.failed != nil {
		_ = conn.Close()
		return net.ErrClosed
	}
	l.conn = conn
	return nil
}
