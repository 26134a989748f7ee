package write

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"shardload/internal/fleet"
	"shardload/internal/resp"
)

const (
	waitTimeout   = 500 * time.Millisecond // of one WAIT
	nudgeTimeout  = 10 * time.Millisecond
	checkInterval = 250 * time.Millisecond
)

// checkpoint is a few commands in the data stream, which ask about all that went before them:
// WAIT for the replicas, INFO for the master's state, and PUBSUB NUMSUB for the number of writers.
// WAIT counts only on the socket that wrote. Nothing is confirmed but by a checkpoint, so the
// master's history always covers what has been released.
type checkpoint struct {
	replicas int   // that WAIT asks for; 0 sends none
	memory   int64 // checks.memory when it was sent
}

// checks is a lane's record of its checkpoints.
type checks struct {
	pending  int
	askedAt  int64 // position of the last one sent
	forced   bool  // one must be sent, even if nothing was written since the last
	behind   bool  // the replicas did not pass the last one
	nudge    bool  // the next must make the replicas report their offsets
	asked    time.Time
	answered time.Time
	info     fleet.Info // the latest

	// inherited is the master's offset when the lane began. A replay that changes nothing gives WAIT
	// nothing to wait for, while the write that it repeats may have reached no replica yet.
	inherited int64

	memory     int64 // estimate of what all requests so far add to the master
	memorySeen int64 // the part of it that info includes
}

func (l *lane) checkDue() bool { return l.checks.forced || l.checks.behind || l.confirmed < l.sent }

// mayAsk reports whether a checkpoint would tell more than those on their way.
func (c *checks) mayAsk(sent int64) bool { return c.pending == 0 || c.askedAt < sent }

func (c *checks) overdue(sent, window int64) bool {
	return sent-c.askedAt >= window || c.pending == 0 && time.Since(c.asked) > checkInterval
}

// checkpoint sends one. It releases the lock meanwhile.
func (l *lane) checkpoint() {
	check := &checkpoint{replicas: l.m.replicas, memory: l.checks.memory}
	var wire []byte
	if check.replicas > 0 {
		replicas, timeout := check.replicas, waitTimeout
		if l.checks.nudge { // only a WAIT that blocks asks them
			replicas, timeout = replicas+1, nudgeTimeout
		}
		wire = resp.AppendCommand(wire, "WAIT", strconv.Itoa(replicas), strconv.FormatInt(timeout.Milliseconds(), 10))
	}
	if l.m.hasInfo {
		wire = resp.AppendCommand(wire, "INFO")
	}
	if l.m.countsWriters {
		wire = resp.AppendCommand(wire, "PUBSUB", "NUMSUB", WritersChannel)
	}
	if l.confirmed == l.checks.askedAt && !l.checks.behind {
		l.pace.progress = time.Now() // until now the replicas owed us nothing
	}
	l.checks.pending++
	l.checks.askedAt, l.checks.asked, l.checks.forced, l.checks.nudge = l.sent, time.Now(), false, false
	l.transmit(frame{check: check, end: l.sent}, slices.Values([][]byte{wire}))
}

// receiveCheckpoint reads and judges a checkpoint's replies. It releases the lock while it reads.
func (l *lane) receiveCheckpoint(f frame) error {
	m := l.m
	var replies [3]resp.Reply
	for i, sent := range [...]bool{f.check.replicas > 0, m.hasInfo, m.countsWriters} {
		if !sent {
			continue
		}
		l.w.mu.Unlock()
		reply, err := l.conn.Replies.Read()
		l.w.mu.Lock()
		if err != nil {
			return l.socketError(err)
		}
		if reply.Err != "" {
			return fmt.Errorf("%s cannot confirm writes: %w", m.addr, reply.Err)
		}
		if replies[i] = reply; i == 0 {
			l.w.running.Go(l.prod)
		}
	}
	l.checks.pending--
	info := fleet.ParseInfo(replies[1].Text)
	if !slices.Equal(info.OnlineReplicas(m.addr), l.checks.info.OnlineReplicas(m.addr)) {
		m.probedFor = 0
	}
	l.checks.info, l.checks.answered, l.checks.memorySeen = info, time.Now(), f.check.memory
	if counts := replies[2].Array; len(counts) == 2 {
		m.writers = max(int(counts[1].Int), 1)
	}
	if err := l.checkEvictions(l.checks.info); err != nil {
		return err
	}
	return l.confirm(f, int(replies[0].Int), l.checks.info)
}

// prod sends an empty line, which gets no reply. When WAIT ends, Valkey 9.1 can leave the commands
// behind it unread until more bytes come. It needs no lock.
func (l *lane) prod() {
	l.writing.Lock()
	defer l.writing.Unlock()
	_, _ = l.conn.Write([]byte("\r\n")) // the receiver reports a broken connection
}

// confirm moves the lane on to the checkpoint's position, if enough replicas acknowledged it.
func (l *lane) confirm(f frame, acknowledged int, info fleet.Info) error {
	m, offsets := l.m, onlineOffsets(info)
	switch {
	case m.hasInfo && info.Role != "master":
		return fmt.Errorf("%s is no longer a master", m.addr)
	case m.hasInfo && len(offsets) < m.replicas:
		return replicaGone(m.addr)
	case m.hasWait && len(offsets) > m.replicas:
		m.replicas, m.expected = len(offsets), len(offsets)
	}
	// The master's own offset may count later writes of others, which no replica need have.
	reached := info.Offset
	if m.replicas > 0 && m.hasInfo {
		reached = offsets[m.replicas-1]
	}
	if reached > l.pace.reached {
		l.pace.reached, l.pace.progress = reached, time.Now()
	}
	l.checks.behind = f.end > 0 && (acknowledged < m.replicas || reached < l.checks.inherited)
	if l.checks.behind {
		l.checks.nudge = acknowledged >= m.replicas
		return l.awaitReplicas(l.pace.progress, "have not confirmed a write")
	}
	if f.end > l.confirmed {
		m.history.record(info.ReplID, reached, m.replicas)
	}
	l.confirmed, l.pace.progress = f.end, time.Now()
	l.resize()
	return nil
}

// awaitReplicas lets the load wait for slow replicas, up to a point.
func (l *lane) awaitReplicas(since time.Time, complaint string) error {
	waited := time.Since(since)
	if l.m.hasInfo && waited > max(l.w.opts.RetryFor, l.w.silence()) {
		return fleet.Permanentf("the replicas of %s %s for %v (--retry-for waits longer)", l.m.addr, complaint, waited.Round(time.Second))
	}
	if !l.m.hasInfo && waited > l.w.silence() {
		return replicaGone(l.m.addr) // a new connection counts them again
	}
	return nil
}
