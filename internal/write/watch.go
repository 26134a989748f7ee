package write

import (
	"context"
	"fmt"
	"time"

	"shardload/internal/resp"
)

// WritersChannel carries no messages. Each task subscribes on each master that it writes to, so the
// number of subscribers is the number of writers, and a task that dies leaves nothing behind.
const WritersChannel = "shardload:writers"

const (
	pingInterval = 100 * time.Millisecond
	slowAnswer   = 25 * time.Millisecond // beyond the round trip
)

// watcher is a lane's second connection. It sees the master as a reader does.
type watcher struct {
	conn    *resp.Conn // nil behind a proxy
	writers int        // 0 if they cannot be counted
	err     error
	closed  chan struct{}
}

func (w *Writer) dialWatcher(ctx context.Context, addr string, proxy bool) *watcher {
	watcher := &watcher{closed: make(chan struct{})}
	if proxy {
		return watcher
	}
	if watcher.conn, watcher.err = w.fleet.Dial(ctx, addr); watcher.err != nil {
		return watcher
	}
	replies, err := watcher.conn.Do(ctx, []string{"PUBSUB", "NUMSUB", WritersChannel}, []string{"SUBSCRIBE", WritersChannel})
	switch {
	case len(replies) > 0 && passes(replies[0].Err):
		watcher.err = fmt.Errorf("%s cannot take writes: %w", addr, replies[0].Err)
	case err != nil:
		watcher.err = fmt.Errorf("lost the connection to %s: %w", addr, err)
	case len(replies[0].Array) == 2 && replies[1].Err == "":
		watcher.writers = int(replies[0].Array[1].Int) + 1
	}
	return watcher
}

func (w *watcher) Close() error {
	close(w.closed)
	if w.conn == nil {
		return nil
	}
	return w.conn.Close()
}

// watch makes the lane rest while the master answers slowly. It takes the lock itself.
func (l *lane) watch(w *watcher) {
	ticks := time.NewTicker(pingInterval)
	defer ticks.Stop()
	for wasSlow := false; w.conn != nil; {
		select {
		case <-w.closed:
			return
		case <-ticks.C:
		}
		began := time.Now()
		_, err := w.conn.Do(context.Background(), []string{"PING"})
		took := time.Since(began)
		l.w.mu.Lock()
		excess := took - l.pace.roundTrip
		switch {
		case err != nil:
			l.refuse(l.socketError(err)) // other tasks no longer count us
		case excess < 0: // the master was busy when it greeted us
			l.pace.roundTrip = took
		case wasSlow && excess > slowAnswer: // once may be our own machine's hiccup
			l.pace.restUntil = time.Now().Add(min(4*excess, time.Second))
		}
		l.w.mu.Unlock()
		if wasSlow = excess > slowAnswer; err != nil {
			return
		}
	}
}
