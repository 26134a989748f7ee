package write

import (
	"fmt"
	"strconv"
	"time"

	"shardload/internal/fleet"
	"shardload/internal/resp"
)

const (
	waitTimeout   = 500 * time.Millisecond // of one WAIT
	checkInterval = 250 * time.Millisecond
)

// checkpoint is a few commands in the data stream, which ask about all that went before them:
// WAIT for the replicas, INFO for the master's state, and PUBSUB NUMSUB for the number of writers.
// WAIT counts only on the socket that wrote.
type checkpoint struct {
	replicas int   // that WAIT asks for; 0 sends none
	memory   int64 // checks.memory when it was sent
}

// checks is a lane's record of its checkpoints.
type checks struct {
	pending  int
	askedAt  int64 // position of the last one sent
	passedAt int64 // position of the last one that confirmed all before it
	forced   bool  // one must be sent, even if nothing was written since the last
	asked    time.Time
	answered time.Time
	info     fleet.Info // the latest

	memory     int64 // estimate of what all requests so far add to the master
	memorySeen int64 // the part of it that info includes
}

func (c *checks) due(sent int64) bool { return c.forced || c.passedAt < sent }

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
		wire = resp.AppendCommand(wire, "WAIT", strconv.Itoa(check.replicas), strconv.FormatInt(waitTimeout.Milliseconds(), 10))
	}
	if l.m.hasInfo {
		wire = resp.AppendCommand(wire, "INFO")
	}
	if l.m.countsWriters {
		wire = resp.AppendCommand(wire, "PUBSUB", "NUMSUB", writersChannel)
	}
	if l.checks.passedAt == l.checks.askedAt {
		l.pace.progress = time.Now() // until now the replicas owed us nothing
	}
	l.checks.pending++
	l.checks.askedAt, l.checks.asked, l.checks.forced = l.sent, time.Now(), false
	l.transmit(frame{check: check, end: l.sent}, wire)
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
		replies[i] = reply
	}
	l.checks.pending--
	l.checks.info, l.checks.answered, l.checks.memorySeen = fleet.ParseInfo(replies[1].Text), time.Now(), f.check.memory
	if counts := replies[2].Array; len(counts) == 2 {
		m.writers = max(int(counts[1].Int), 1)
	}
	if err := l.checkEvictions(l.checks.info); err != nil {
		return err
	}
	return l.confirm(f, int(replies[0].Int), l.checks.info)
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
	if acknowledged < m.replicas {
		return l.awaitReplicas(l.pace.progress, "have not confirmed a write")
	}
	l.confirmed, l.checks.passedAt, l.pace.progress = max(l.confirmed, f.end), f.end, time.Now()
	if h := &m.history; f.end > 0 {
		h.wrote, h.alone = true, m.replicas == 0
		if m.replicas > 0 && m.hasInfo {
			// The master's own offset may count later writes of others, which no replica need have.
			h.replID, h.offset = info.ReplID, offsets[m.replicas-1]
		}
	}
	l.resize()
	return nil
}

// awaitReplicas lets the load wait for slow replicas, up to a point.
func (l *lane) awaitReplicas(since time.Time, complaint string) error {
	waited := time.Since(since)
	if l.m.hasInfo && waited > max(l.w.opts.RetryFor, l.w.silence()) {
		return finalf("the replicas of %s %s for %v (--retry-for waits longer)", l.m.addr, complaint, waited.Round(time.Second))
	}
	if !l.m.hasInfo && waited > l.w.silence() {
		return replicaGone(l.m.addr) // a new connection counts them again
	}
	return nil
}
