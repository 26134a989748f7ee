package write

import (
	"fmt"
	"slices"

	"shardload/internal/encode"
	"shardload/internal/fleet"
	"shardload/internal/route"
)

// sendAll encodes and sends queued batches until there is trouble, which it returns.
func (l *lane) sendAll() error {
	out := &output{lane: l}
	encoder := &encode.Encoder{Options: l.w.opts.Options, Output: out}
	for l.trouble() == nil {
		switch {
		case l.m.hasNewFollowers():
			l.meetFollowers()
		case len(l.queue) == 0:
			l.rest(l.draining)
		case l.m.fragile && l.confirmed == 0 && l.sent > 0:
			l.rest(true) // running ahead would only break this connection too before its first checkpoint
		case !l.m.probed:
			l.probe(l.queue[0].At(0).Key)
		default:
			b := l.queue[0]
			l.queue, l.queued, l.held = slices.Delete(l.queue, 0, 1), l.queued-b.Size(), append(l.held, b)
			// Waking the producer for every batch would cost a thread switch each time.
			if len(l.queue) <= 4 {
				l.w.changed.Signal()
			}
			out.batch, encoder.Server, b.care.Occupied, b.encoding = b, l.m.server, l.m.occupied, true
			l.w.mu.Unlock()
			err := encoder.Encode(&b.Batch, b.care)
			l.w.mu.Lock()
			if err != nil {
				l.refuse(err)
			}
			b.encoding = false
			l.release()
			if l.draining {
				l.w.changed.Signal()
			}
		}
	}
	return l.trouble()
}

// rest waits for a batch, and meanwhile has the earlier ones confirmed. It releases the lock.
func (l *lane) rest(hurry bool) {
	switch {
	case !l.checkDue() || !l.checks.mayAsk(l.sent):
		l.wake.Wait()
	case hurry || l.checks.overdue(l.sent, l.pace.window):
		l.checkpoint()
	default:
		l.sleep(checkInterval)
	}
}

// output takes the encoder's requests for one batch. Its methods take the lock themselves.
type output struct {
	*lane
	batch *batch
}

func (o *output) Send(request *encode.Request) error {
	o.w.mu.Lock()
	defer o.w.mu.Unlock()
	if err := o.admit(request); err != nil {
		return err
	}
	if permit := o.w.opts.Permit; permit != nil {
		o.w.mu.Unlock()
		err := permit()
		if o.w.mu.Lock(); err != nil {
			return fleet.Permanentf("%w", err)
		}
	}
	o.sent += int64(request.Size())
	o.checks.memory += int64(request.Memory)
	o.transmit(frame{batch: o.batch, steps: slices.Clone(request.Steps), end: o.sent}, request.Parts())
	if o.trouble() == nil && o.checks.overdue(o.sent, o.pace.window) {
		o.checkpoint()
	}
	for request.Await && o.trouble() == nil && len(o.flight) > 0 {
		o.wake.Wait()
	}
	return o.trouble()
}

func (o *output) StagingKey(key []byte) []byte {
	o.w.mu.Lock()
	defer o.w.mu.Unlock()
	o.w.stagings++
	name := o.w.stagingName(route.Slot(key), o.w.stagings)
	o.batch.staged = append(o.batch.staged, stagedKey{name, string(key)})
	return []byte(name)
}

// stagingName is in the given slot. The 1 is the format version.
func (w *Writer) stagingName(slot, serial int) string {
	return fmt.Sprintf("shardload:stage:1:{%s}:%s:%d", route.Tag(slot), w.name, serial)
}
