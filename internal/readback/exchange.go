package readback

import (
	"cmp"
	"errors"
	"regexp"

	"shardload/internal/fleet"
	"shardload/internal/resp"
	"shardload/internal/route"
	"shardload/internal/scan"
	"shardload/internal/value"
)

const (
	// A server holds an exchange's replies in memory, so the batch follows the size of the values.
	firstBatch, replyBytes = 16, 1 << 20

	// SCAN often gives a few keys more than it was asked for, which should not need an exchange of their own.
	largestBatch = 2 * scan.PageSize

	mgetSize = 250
)

var someExpire = regexp.MustCompile(`[:,]expires=[1-9]`)

// exchange is one step of some jobs on one server.
type exchange struct {
	*Reader
	link    *scan.Link
	asking  bool
	refusal error // the first that no later step can mend
}

// start begins a command with so many more arguments.
func (x *exchange) start(name string, arguments int) {
	if x.asking {
		x.request = resp.AppendCommand(x.request, "ASKING")
	}
	x.request = resp.AppendBulk(resp.AppendArray(x.request, 1+arguments), name)
}

func (x *exchange) add(name string, key []byte, more ...string) {
	x.start(name, 1+len(more))
	x.request = resp.AppendBulk(x.request, key)
	for _, argument := range more {
		x.request = resp.AppendBulk(x.request, argument)
	}
}

// skipAsking passes over the reply that start may have caused.
func (x *exchange) skipAsking() (err error) {
	if x.asking {
		_, err = x.link.Replies.Skim()
	}
	return err
}

func (x *exchange) head(kind byte) (int64, error) {
	if err := x.skipAsking(); err != nil {
		return 0, err
	}
	return x.link.Replies.Head(kind)
}

// settle acts on an error reply for some jobs. Any other error is the stream's, and is returned.
func (x *exchange) settle(jobs []job, err error) error {
	reply, refused := errors.AsType[resp.Error](err)
	if !refused {
		return x.link.Explain("a read", err)
	}
	target, _ := fleet.RedirectTarget(x.link.Addr, reply)
	for i := range jobs {
		switch j, code := &jobs[i], reply.Code(); {
		case code == "WRONGTYPE":
			j.step = probe
		case code == "ASK" && target != "" && len(jobs) == 1:
			j.asking, j.Addr = true, target
		case (code == "ASK" || code == "TRYAGAIN") && !x.asking:
			j.asking = true
		case x.refusal == nil:
			x.refusal = x.link.Explain("a read", err)
		}
	}
	return nil
}

// readWhole asks for values. It spares the PTTL of each key while the server says that none expires.
func (x *exchange) readWhole(jobs []job) error {
	withTTL := x.expiring[x.link.Addr]
	if x.request = x.request[:0]; !withTTL {
		x.request = resp.AppendCommand(x.request, "INFO", "keyspace")
	}
	runs := x.splitRuns(jobs)
	for _, run := range runs {
		for i := 0; withTTL && i < len(run); i++ {
			x.add("PTTL", run[i].Key)
		}
		if run[0].Type != value.String {
			x.askPiece(&run[0], "0")
			continue
		}
		x.start("MGET", len(run))
		for i := range run {
			x.request = resp.AppendBulk(x.request, run[i].Key)
		}
	}
	if err := x.link.Send(x.request); err != nil {
		return x.settle(nil, err)
	}
	if !withTTL {
		info, err := x.link.Replies.Read()
		if err != nil {
			return x.settle(nil, err)
		}
		if info.Err != "" || someExpire.MatchString(info.Text) {
			x.expiring[x.link.Addr] = true
			for range len(runs) {
				if err = cmp.Or(x.skipAsking(), x.skipReply()); err != nil {
					return x.settle(nil, err)
				}
			}
			return x.readWhole(jobs)
		}
	}
	for _, run := range runs {
		if err := x.readRun(run, withTTL); err != nil {
			return err
		}
	}
	x.batch = max(1, min(largestBatch, 2*x.batch, len(jobs)*replyBytes/(len(x.data)+1)))
	return nil
}

func (x *exchange) skipReply() error {
	_, err := x.link.Replies.Skim()
	return err
}

// splitRuns gives the jobs of each command: one collection, or strings that MGET may take together.
func (x *exchange) splitRuns(jobs []job) (runs [][]job) {
	cluster := x.fleet.Kind() == fleet.Cluster
	for len(jobs) > 0 {
		n, slot := 1, 0
		if cluster {
			slot = route.Slot(jobs[0].Key)
		}
		for jobs[0].Type == value.String && n < min(len(jobs), mgetSize) && (!cluster || route.Slot(jobs[n].Key) == slot) {
			n++
		}
		runs, jobs = append(runs, jobs[:n]), jobs[n:]
	}
	return runs
}

func (x *exchange) readRun(run []job, withTTL bool) (err error) {
	var refusal error
	for i := range run {
		if run[i].TTL, run[i].Len = 0, 0; !withTTL {
			continue
		}
		left, err := x.head(':')
		if _, refused := errors.AsType[resp.Error](err); refused {
			refusal = err
		} else if err != nil {
			return x.settle(nil, err)
		}
		run[i].TTL = ttlOf(left)
	}
	switch j := &run[0]; {
	case refusal != nil:
		return x.settle(run, cmp.Or(x.skipAsking(), x.skipReply(), refusal))
	case j.Type == value.String:
		return x.readStrings(run)
	default:
		start := len(x.data)
		next, err := x.readPiece(j, "0")
		if err != nil {
			return x.settle(run, err)
		}
		if j.Body = x.data[start:]; next != "0" {
			j.step = pieces
		} else {
			j.finish(j.Len == 0)
		}
		return nil
	}
}

// absent is the TTL of a key that did not exist.
const absent = -2

func ttlOf(pttl int64) int64 {
	switch pttl {
	case -1:
		return 0
	case 0:
		return 1
	}
	return pttl
}

// finish makes a job ready, unless its key came into being just after its TTL was asked for.
func (j *job) finish(missing bool) {
	if j.Missing = missing; missing || j.TTL != absent {
		j.step = ready
	}
}

func (x *exchange) readStrings(run []job) error {
	if n, err := x.head('*'); err != nil {
		return x.settle(run, err)
	} else if n != int64(len(run)) {
		return x.settle(nil, resp.ErrProtocol)
	}
	for i := range run {
		j, start := &run[i], len(x.data)
		switch null, err := x.readElement(); {
		case err != nil:
			return x.link.Explain("a read", err)
		case null && j.TTL != absent: // MGET says the same of another type
			j.step = probe
		default:
			j.Body, j.Len = x.data[start:], 1
			j.finish(null)
		}
	}
	return nil
}

func (x *exchange) readTypes(jobs []job) error {
	x.request = x.request[:0]
	for i := range jobs {
		x.add("TYPE", jobs[i].Key)
	}
	if err := x.link.Send(x.request); err != nil {
		return x.settle(nil, err)
	}
	for i := range jobs {
		if err := x.skipAsking(); err != nil {
			return x.settle(nil, err)
		}
		reply, err := x.link.Replies.Read()
		switch j := &jobs[i]; {
		case err != nil:
			return x.settle(nil, err)
		case reply.Err != "":
			_ = x.settle(jobs[i:i+1], reply.Err) // nil for a reply
		case reply.Text == "none":
			j.finish(true)
		case j.Type.UnmarshalText([]byte(reply.Text)) != nil, x.opts.OnlyType && j.Type != x.opts.Type:
			j.Unread, j.step = reply.Text, ready
		default:
			j.step, x.opts.Type = whole, j.Type
		}
	}
	return nil
}
