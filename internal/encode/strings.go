package encode

import (
	"shardload/internal/resp"
	"shardload/internal/route"
	"shardload/internal/value"
)

// mostPairs keeps one MSET at about a millisecond. With fewer, the server spends more on waking us for replies.
const mostPairs = 1200

// strings adds one command for the values that start at from, and returns where the next starts.
func (e *Encoder) strings(batch *value.Batch, from int) (to int) {
	ttl := batch.At(from).TTL
	if to = from + 1; ttl == 0 && e.Server.MSet || ttl != 0 && e.Server.MSetEx {
		to = e.runOfKeys(batch, from)
	}
	pairs := to - from
	e.ask()
	switch {
	case pairs == 1 && ttl == 0:
		e.command("SET", 2)
	case pairs == 1:
		e.command("SET", 4)
	case ttl == 0:
		e.command("MSET", 2*pairs)
	default:
		e.command("MSETEX", 2*pairs+3)
		e.number(int64(pairs))
	}
	var v value.Value
	for i := from; i < to; i++ {
		batch.Load(i, &v)
		last, rest := value.NextElement(v.Body)
		for len(rest) > 0 {
			last, rest = value.NextElement(rest)
		}
		e.arg(v.Key)
		e.stringArg(last)
	}
	if ttl != 0 {
		e.word("PX")
		e.number(ttl)
	}
	e.request.Memory += pairs * keyMemory
	e.step(Step{From: from, To: to})
	return to
}

// stringArg adds a value from the batch. From leastInsert bytes on, two more writes cost less than a copy.
func (e *Encoder) stringArg(text []byte) {
	const leastInsert = 256 << 10
	r := &e.request
	if len(text) < leastInsert {
		r.wire = resp.AppendBulk(r.wire, text)
		return
	}
	r.wire = resp.AppendHeader(r.wire, '$', len(text))
	r.inserts, r.wire = append(r.inserts, insert{len(r.wire), text}), append(r.wire, '\r', '\n')
}

// runOfKeys finds the end of the values that can share a command with the one at from.
func (e *Encoder) runOfKeys(batch *value.Batch, from int) (to int) {
	first := batch.At(from)
	if e.care.Single {
		return from + 1
	}
	var v value.Value
	slot := route.Slot(first.Key)
	for to = from + 1; to < min(batch.Len(), from+mostPairs); to++ {
		if batch.Load(to, &v); v.TTL != first.TTL || (v.Len == 0) != (first.Len == 0) || e.Server.Cluster && route.Slot(v.Key) != slot {
			break
		}
	}
	return to
}
