package write

import (
	"time"

	"shardload/internal/encode"
	"shardload/internal/value"
)

// pace holds how fast a lane may send.
//
// The sender asks for a checkpoint after each window of bytes, and may run only a little ahead of
// it. So a replica lags this task by at most two windows, and each task takes as its window an equal
// part of a quarter of the replica's buffer limit:
//
//	8 MB limit, 8 tasks: windows of 256 KB, and at most 4 MB of lag in all
type pace struct {
	window, ahead int64
	bulky         int64 // the size of the latest request if it has large strings, else 0
	roundTrip     time.Duration
	restUntil     time.Time // the master has been slow
	nextKey       time.Time // under --max-rate
	progress      time.Time // when the replicas last kept up, or moved on
	reached       int64     // the offset of the slowest by then
}

const (
	firstWindow, leastWindow, mostWindow = 128 << 10, 16 << 10, 4 << 20

	allWindows = 12 << 20 // bounds our memory where there are many masters
	fastLink   = 200e6    // bytes a second: more than a master takes
	bulkyLink  = 1e9      // the same for large strings
	longTrip   = 5 * time.Millisecond
)

// resize sets the window from the latest news of the master.
func (l *lane) resize() {
	p, m := &l.pace, l.m
	inTransit := int64(p.roundTrip.Seconds() * fastLink)
	// Master and replica take turns on what is sent behind WAIT, so across a long round trip that stays a small part.
	most := min(max(mostWindow, 3*inTransit), max(allWindows/int64(len(l.w.fleet.Layout().Shards)), 2*firstWindow))
	if limit := m.settings.ReplicaBufferLimit; limit > 0 && m.replicas+len(l.checks.info.Replicas) > 0 {
		most = min(most, limit/4/int64(m.writers))
	}
	if m.replicas == 0 {
		// Large strings pass so quickly that a checkpoint for each megabyte would cost the master 4% more.
		most = min(most, max(inTransit, 1<<20, 12*p.bulky))
	}
	// Tasks that start together take a moment to see each other, so the window starts small.
	p.window = max(leastWindow, min(most, max(2*p.window, firstWindow, inTransit/4)))
	p.ahead = max(leastWindow, most)
	if m.replicas > 0 {
		// What arrives while WAIT blocks swells the master's buffer, and from then on it runs that much
		// in one go while readers wait. So only a long round trip is worth bridging.
		if p.ahead = 0; p.roundTrip > longTrip {
			p.ahead = min(p.window, inTransit)
		}
	}
}

// admit waits until request may be sent. It releases the lock meanwhile.
func (l *lane) admit(request *encode.Request) error {
	notBefore, began := l.schedule(request), time.Now()
	if l.pace.bulky = 0; l.w.opts.Type == value.String && request.Size() > 2*batchBytes {
		l.pace.bulky = int64(request.Size())
	}
	for l.trouble() == nil {
		if rest := max(time.Until(notBefore), time.Until(l.pace.restUntil)); rest > 0 {
			l.sleep(rest)
			continue
		}
		fits, err := l.fitsMemory(int64(request.Memory))
		swamped := l.replicasSwamped()
		if err == nil && swamped {
			l.checks.nudge = true
			err = l.awaitReplicas(began, "have been far behind")
		}
		switch {
		case err != nil:
			l.refuse(err)
		case l.socketFull():
			l.wake.Wait()
		case fits && !l.windowFull() && !swamped:
			return nil
		case l.checks.pending > 0:
			l.wake.Wait()
		case swamped && time.Since(l.checks.answered) < checkInterval/5:
			l.sleep(checkInterval / 5)
		default:
			l.checkpoint()
		}
	}
	return l.trouble()
}

// socketFull reports whether the master has enough large strings to read. More would go cold in the kernel's
// buffers, which costs a master on the same machine a sixth more ("make bench ONLY=wide-reducer/string-100kb").
func (l *lane) socketFull() bool {
	p := &l.pace
	return p.bulky > 0 && l.sent-l.answered > max(8*batchBytes, p.bulky*3/2)+int64(p.roundTrip.Seconds()*bulkyLink)
}

func (l *lane) windowFull() bool {
	behindWait := l.m.replicas > 0 && l.checks.pending > 0 && l.sent-l.checks.askedAt >= l.pace.ahead
	return behindWait || l.sent-l.confirmed >= l.pace.window+l.pace.ahead
}

// replicasSwamped reports whether the master holds so much for its replicas that more could cost a
// full resync. Windows do not cover a replica that is still syncing, nor what other clients write.
func (l *lane) replicasSwamped() bool {
	info, limit := &l.checks.info, l.m.settings.ReplicaBufferLimit
	var lag int64
	for _, replica := range info.Replicas {
		lag = max(lag, info.Offset-replica.Offset)
	}
	// The windows of all tasks make half the limit. Without WAIT, that comes on top of what INFO shows.
	allowed := limit * 5 / 8
	if len(info.Replicas) > l.m.replicas {
		allowed = limit * 3 / 8
	}
	// Both figures err upward: the lag by being up to a second old, the buffers by the backlog.
	return limit > 0 && min(lag, info.ReplicaBuffers) > allowed
}

// schedule books the request's keys against this task's part of --max-rate, and says when it may go.
func (l *lane) schedule(request *encode.Request) time.Time {
	if l.w.opts.MaxRate == 0 {
		return time.Time{}
	}
	keys := 0
	for _, step := range request.Steps {
		if !step.Partial {
			keys += step.To - step.From
		}
	}
	rate := l.w.opts.MaxRate * l.w.share(l.m.addr) / float64(l.m.writers)
	// Sleeps overshoot, so a little unused time carries over.
	if earliest := time.Now().Add(-10 * time.Millisecond); l.pace.nextKey.Before(earliest) {
		l.pace.nextKey = earliest
	}
	l.pace.nextKey = l.pace.nextKey.Add(time.Duration(float64(keys) / rate * float64(time.Second)))
	return l.pace.nextKey
}
