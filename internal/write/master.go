package write

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"shardload/internal/encode"
	"shardload/internal/fleet"
	"shardload/internal/resp"
	"shardload/internal/route"
)

// master is what is known of the server at one address. It outlives lanes. w.mu guards it.
type master struct {
	addr      string
	settings  fleet.Settings
	server    encode.Server
	probed    bool // server is complete
	probedFor int  // so many replicas; 0 again when they may have changed
	meeting   bool // its replicas are being asked
	occupied  bool // a key has proved to exist already

	proxy, hasInfo, hasWait, countsWriters bool

	met       bool // it has been examined before
	awaited   bool // it must be examined before the load goes on, even with nothing to write
	fragile   bool // its last connection confirmed next to nothing
	clientID  int64
	history   history
	evictions int64 // before we came
	writers   int   // tasks that write to it, this one included

	replicas     int // that must confirm a write
	expected     int // that were online before the last trouble
	missingSince time.Time
}

func (w *Writer) master(addr string) *master {
	if w.masters[addr] == nil {
		w.masters[addr] = &master{addr: addr, writers: max(w.opts.Tasks, 1)}
	}
	return w.masters[addr]
}

// shardOf finds addr in the fleet's latest layout. A node that is importing its first slot is not there.
func (w *Writer) shardOf(addr string) (shard fleet.Shard, index int) {
	for i, shard := range w.fleet.Layout().Shards {
		if shard.Master == addr {
			return shard, i
		}
	}
	return fleet.Shard{}, -1
}

// share is the part of all keys that can be expected on addr.
func (w *Writer) share(addr string) float64 {
	if shard, _ := w.shardOf(addr); shard.Slots > 0 {
		return float64(shard.Slots) / route.Slots
	}
	return 1 / float64(len(w.fleet.Layout().Shards))
}

// greeting is what a master says of itself on a new connection.
type greeting struct {
	settings         fleet.Settings
	info             fleet.Info
	hasInfo, hasWait bool
	online           int // replicas
	clientID         int64
	roundTrip        time.Duration
}

// connect dials and examines the master, and returns the second connection, for watch.
// It takes the lock itself.
func (l *lane) connect() (*watcher, error) {
	w, m := l.w, l.m
	ctx, cancel := context.WithTimeout(w.ctx, w.silence())
	defer cancel()
	proxy, err := w.fleet.Proxy(ctx, m.addr)
	if err != nil {
		return nil, err
	}
	watching := make(chan *watcher, 1)
	go func() { watching <- w.dialWatcher(ctx, m.addr, proxy) }()
	g, err := l.greet(ctx, proxy)
	watcher := <-watching
	if err == nil {
		err = watcher.err
	}
	if err != nil {
		return watcher, err
	}

	w.mu.Lock()
	previous, sameProcess := m.clientID, g.hasInfo && m.history.runID == g.info.RunID
	m.proxy, m.countsWriters = proxy, watcher.writers > 0
	if m.countsWriters {
		m.writers = watcher.writers
	}
	err = l.examine(g, sameProcess)
	w.mu.Unlock()
	// Commands of the last connection may still wait in the server, and must not run after their retry.
	if err == nil && sameProcess && previous != 0 {
		if _, err = l.conn.Do(ctx, []string{"CLIENT", "KILL", "ID", strconv.FormatInt(previous, 10)}); err != nil {
			return watcher, l.socketError(err)
		}
	}
	if err == nil {
		w.mu.Lock()
		m.clientID = g.clientID
		w.mu.Unlock()
	}
	return watcher, err
}

func (l *lane) greet(ctx context.Context, proxy bool) (g greeting, err error) {
	conn, err := l.w.fleet.Dial(ctx, l.m.addr)
	if err == nil {
		err = l.adoptConn(conn)
	}
	began := time.Now()
	if err == nil {
		g.settings, err = l.w.fleet.Settings(ctx, conn)
	}
	if err != nil || proxy {
		return g, err
	}
	g.roundTrip, began = time.Since(began), time.Now()
	replies, err := l.ask(ctx, []string{"INFO"}, []string{"CLIENT", "ID"}, []string{"WAIT", "0", "1"}) // nothing behind WAIT: see prod
	if err != nil {
		return g, err
	}
	g.roundTrip = min(g.roundTrip, time.Since(began))
	g.info, g.hasInfo, g.hasWait, g.clientID = fleet.ParseInfo(replies[0].Text), replies[0].Err == "", replies[2].Err == "", replies[1].Int
	g.online = len(onlineOffsets(g.info))
	if !g.hasInfo && g.hasWait {
		// Asking for more replicas than there can be counts those that answer in time.
		if replies, err = l.ask(ctx, []string{"WAIT", "1000", "100"}); err != nil {
			return g, err
		}
		g.online = int(replies[0].Int)
	}
	return g, nil
}

// ask sends commands outside the data stream. A reply that is left with an error was denied for good.
// It needs no lock, and nothing may be in flight.
func (l *lane) ask(ctx context.Context, commands ...[]string) ([]resp.Reply, error) {
	_ = l.conn.SetDeadline(time.Time{})
	replies, err := l.conn.Do(ctx, commands...)
	for _, reply := range replies {
		if reply.Err.Code() == "OOM" {
			return nil, l.refusal(nil, reply.Err)
		}
		if reply.Err != "" && (passes(reply.Err) || fleet.Permanent(reply.Err)) {
			return nil, fmt.Errorf("%s cannot take writes: %w", l.m.addr, reply.Err)
		}
	}
	if err == nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%s stopped answering", l.m.addr)
	}
	if err != nil {
		return nil, l.socketError(err)
	}
	return replies, nil
}

// examine decides whether the load may go on with this master.
func (l *lane) examine(g greeting, sameProcess bool) error {
	m := l.m
	if g.hasInfo {
		if g.info.Loading {
			return fmt.Errorf("%s is loading its data", m.addr)
		}
		if err := m.history.resume(m.addr, g.info); err != nil {
			return err
		}
		if !sameProcess {
			m.evictions, m.probed, m.clientID = g.info.EvictedKeys, false, 0
		}
	} else if m.history.wrote && 0 < g.clientID && g.clientID <= m.clientID { // one process only counts up
		return restarted(m.addr)
	}
	if g.hasInfo || g.hasWait {
		if err := l.checkReplicas(g.online); err != nil {
			return err
		}
	}
	if least := l.w.opts.MinReplicas; least != nil && *least > 0 && !g.hasWait {
		return fleet.Permanentf("%s does not allow WAIT, so no replica can confirm a write as --min-replicas asks", m.addr)
	}
	m.settings, m.hasInfo, m.hasWait = g.settings, g.hasInfo, g.hasWait
	m.met, m.awaited, m.replicas, m.expected, m.probedFor = true, false, 0, g.online, 0
	if m.hasWait {
		m.replicas = g.online
	}
	l.noteUnchecked(g)
	// The first checkpoint is overdue at once, so that even a connection that soon breaks makes progress.
	l.checks.info, l.checks.answered, l.checks.inherited = g.info, time.Now(), g.info.Offset
	l.pace = pace{roundTrip: g.roundTrip}
	l.resize()
	return l.checkEvictions(g.info)
}

func (l *lane) noteUnchecked(g greeting) {
	if !g.hasInfo {
		l.w.unchecked("memory, evictions, restarts and which replicas are online (INFO is not allowed)")
	}
	if !g.hasWait && (g.online > 0 || !g.hasInfo) {
		l.w.unchecked("that replicas have the writes (WAIT is not allowed)")
	}
	if g.settings.Hidden {
		l.w.unchecked("listpack and replica buffer limits, so Redis's defaults are assumed (CONFIG is not allowed)")
	}
	if !l.m.countsWriters && (l.w.opts.MaxRate > 0 || g.online > 0) {
		l.w.unchecked("how many tasks write at once, so pacing reckons with --partitions (SUBSCRIBE is not allowed)")
	}
}
