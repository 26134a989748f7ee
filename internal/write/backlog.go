package write

import (
	"context"
	"errors"
	"time"

	"shardload/internal/encode"
	"shardload/internal/fleet"
	"shardload/internal/resp"
	"shardload/internal/value"
)

var errRetired = errors.New("it is no longer a master")

// backlog is the values that must be sent again. Those of one key are in input order.
type backlog struct {
	values value.Batch
	asked  map[string]string // key to the node that is importing its slot
	single bool              // some slot is moving
	resent int64             // how many of the values have been sent before
}

// troubles sums up why lanes ended.
type troubles struct {
	worst  error
	silent time.Duration // the longest that a master had kept us waiting
}

// salvage takes what is unconfirmed from the lanes that have ended. The caller holds w.mu.
func (w *Writer) salvage() (todo backlog, t troubles) {
	todo.asked = map[string]string{}
	for addr, l := range w.lanes {
		if !l.ended {
			continue
		}
		if err := l.trouble(); t.worst == nil || isFinal(err) || !isFinal(t.worst) && w.patience(err) < w.patience(t.worst) {
			t.worst = err
		}
		t.silent = max(t.silent, l.silent)
		// It may have restarted since its last word, and lost what it had confirmed.
		l.m.awaited = l.m.awaited || l.m.history.wrote
		if l.sent > 0 {
			l.m.fragile = l.confirmed < firstWindow
		}
		todo.take(l)
		delete(w.lanes, addr)
	}
	w.troubled = w.ctx.Err() != nil
	return todo, t
}

// take adds a lane's unconfirmed values, and any later value of the same key, confirmed or not.
func (todo *backlog) take(l *lane) {
	w, redo := l.w, map[string]bool{}
	for _, b := range l.held {
		w.abandoned = append(w.abandoned, b.staged...)
		for i, err := range b.refusals() {
			v := b.At(i)
			if err == nil && i < b.answered && b.answeredAt <= l.confirmed && !redo[string(v.Key)] {
				w.count(1, v.Rows, l.m.replicas)
				continue
			}
			switch reply, _ := errors.AsType[resp.Error](err); reply.Code() {
			case "BUSYKEY":
				l.m.occupied = true
			case "CROSSSLOT": // one address stands for several shards, as with Redis Enterprise
				l.m.server.Cluster = true
			case "TRYAGAIN":
				todo.single = true
			case "ASK":
				todo.single = true
				if addr, ok := fleet.RedirectTarget(l.m.addr, reply); ok {
					todo.asked[string(v.Key)] = addr
				}
			}
			redo[string(v.Key)] = true
			todo.values.Append(v)
			todo.resent++
		}
		todo.single = todo.single || b.care.Single
	}
	for _, b := range l.queue {
		for i := range b.Len() {
			todo.values.Append(b.At(i))
		}
	}
}

// dispatch queues the backlog and the open batches, whatever the queues hold. The caller holds w.mu.
// Only one of the two has anything, since the first round takes the open batches.
func (w *Writer) dispatch(todo *backlog) {
	for shard, b := range w.open {
		if b != nil {
			w.lane(w.layout.Shards[shard].Master).enqueue(b)
			w.open[shard] = nil
		}
	}
	w.totals.Resent += todo.resent
	type destination struct {
		addr   string
		asking bool
	}
	open := map[destination]*batch{}
	for i := range todo.values.Len() {
		v := todo.values.At(i)
		to := destination{addr: w.layout.Shards[w.layout.Router.Shard(v.Key)].Master}
		if importer, ok := todo.asked[string(v.Key)]; ok {
			to = destination{importer, true}
		}
		b := open[to]
		if b == nil {
			b = &batch{care: encode.Care{Single: todo.single, Asking: to.asking}}
			open[to] = b
		}
		if b.Append(v); w.full(b) {
			w.lane(to.addr).enqueue(b)
			delete(open, to)
		}
	}
	for to, b := range open {
		w.lane(to.addr).enqueue(b)
	}
}

// sweep frees the staging keys of tries that failed. One that it cannot reach, as in a moving slot,
// is left for the next sweep, and at worst expires.
func (w *Writer) sweep(ctx context.Context) {
	byMaster := map[string][]stagedKey{}
	for _, staged := range w.abandoned {
		addr := w.layout.Shards[w.layout.Router.Shard([]byte(staged.key))].Master
		byMaster[addr] = append(byMaster[addr], staged)
	}
	w.abandoned = nil
	ctx, cancel := context.WithTimeout(ctx, haltGrace)
	defer cancel()
	for addr, keys := range byMaster {
		var unlinks [][]string
		for _, staged := range keys {
			unlinks = append(unlinks, []string{"UNLINK", staged.name})
		}
		var replies []resp.Reply
		if conn, err := w.fleet.Dial(ctx, addr); err == nil {
			replies, _ = conn.Do(ctx, unlinks...)
			_ = conn.Close()
		}
		for i, staged := range keys {
			if i >= len(replies) || passes(replies[i].Err) {
				w.abandoned = append(w.abandoned, staged)
			}
		}
	}
}
