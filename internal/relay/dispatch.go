package relay

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"shardload/internal/fleet"
	"shardload/internal/resp"
)

// place puts op number i into a part of the round that began at part first.
// It reports false if the op must wait for a server.
func (b *Batch) place(v *view, i, first int) bool {
	o := &b.ops[i]
	if o.redirect != "" {
		l, err := b.relay.linkTo(o.redirect)
		if o.redirect = ""; err != nil {
			o.reply = errorReply(err)
			return false
		}
		p := b.partFor(l, theMaster, first)
		p.begin(noOp, "ASKING", 0)
		b.encode(p, i)
		return true
	}
	index := v.router.Shard(o.stored)
	p, shard := b.ofShard[index], &v.shards[index]
	if scan := isScan(o.name); p == nil || scan {
		var number uint64
		if scan { // all steps go to one server, also from other processes
			number = xxhash.Sum64(o.stored)
		} else {
			number = shard.turn.Add(1)
		}
		l, tier := shard.pick(number)
		if l == nil {
			o.reply = errorReply(shard.problem)
			// A shard that has long been down must not slow the reads of the others.
			return !shard.lostSince.IsZero() && time.Since(shard.lostSince) > b.relay.opts.Timeout
		}
		if scan {
			p = b.partFor(l, tier, first)
		} else {
			p = b.newPart(l, tier)
			b.ofShard[index] = p
		}
	}
	b.encode(p, i)
	return true
}

func (b *Batch) partFor(l *link, tier, first int) *part {
	for _, p := range b.parts[first:b.used] {
		if p.link == l {
			return p
		}
	}
	return b.newPart(l, tier)
}

func (b *Batch) newPart(l *link, tier int) *part {
	if b.used == len(b.parts) {
		b.parts = append(b.parts, new(part))
	}
	p := b.parts[b.used]
	b.used++
	p.reset(l, b.waiter, b.Limit)
	p.onMaster = tier == theMaster
	return p
}

func (b *Batch) encode(p *part, i int) {
	o := &b.ops[i]
	switch r := &b.reads[o.read]; {
	case o.name == "MGET":
		if p.addValue(i, o.stored); b.relay.fleet.Kind() == fleet.Cluster {
			p.endRun() // a command may touch only one slot
		}
	case o.inBucket:
		p.begin(i, o.name, 2)
		p.add(o.stored)
		p.add(r.key)
	default:
		p.begin(i, o.name, 1+len(r.args))
		p.add(o.stored)
		for n, arg := range r.args {
			if n == 0 && isScan(o.name) {
				arg = b.serverCursor(p.link, arg)
			}
			p.add(arg)
		}
	}
}

// collect gives a finished part's replies to their ops, and makes pending those that another try may mend.
func (b *Batch) collect(p *part) {
	var lost []byte
	switch {
	case p.err != nil:
		lost = errorReply(p.err)
	case p.onMaster:
		b.relay.masterReads.Add(uint64(len(p.ops)))
	default:
		b.relay.replicaReads.Add(uint64(len(p.ops)))
	}
	for n, i := range p.ops {
		if i == noOp {
			continue
		}
		o := &b.ops[i]
		if lost != nil {
			o.reply, b.pending = lost, append(b.pending, i)
			continue
		}
		switch o.reply = p.piece(n); {
		case o.reply[0] == '-':
			if b.mayPass(p.link, o) {
				b.pending = append(b.pending, i)
			}
		case mayBeMiss(o.reply):
			b.missed = true
		}
		if o.reply[0] == '*' && isScan(o.name) {
			o.reply = b.withMarkedCursor(p.link, o.reply)
		}
	}
}

// mayPass reports whether an op's error is about the server, and not about the command.
func (b *Batch) mayPass(l *link, o *op) bool {
	switch refusal := resp.ErrorOf(o.reply); refusal.Code() {
	case "MOVED", "ASK":
		o.redirect, _ = fleet.RedirectTarget(l.addr, refusal)
		b.relay.relayout.raise()
	case "LOADING", "MASTERDOWN", "BUSY":
		l.shunned.Store(true)
		b.relay.resurvey.raise()
	case "CLUSTERDOWN", "TRYAGAIN":
		b.relay.relayout.raise()
	default:
		return false
	}
	// Should it be the last, a client must not take it for a redirect of its own.
	o.reply = resp.AppendError(nil, "ERR "+l.addr+" answers: "+string(resp.ErrorOf(o.reply)))
	return true
}
