package write

import (
	"slices"
	"time"

	"shardload/internal/encode"
	"shardload/internal/resp"
)

// receive is the receiver's goroutine: it checks every reply. It takes the lock itself.
func (l *lane) receive() {
	l.w.mu.Lock()
	defer l.w.mu.Unlock()
	for l.failed == nil {
		if len(l.flight) == 0 {
			l.wake.Wait()
			continue
		}
		f := l.flight[0]
		_ = l.conn.SetReadDeadline(time.Now().Add(l.w.silence()))
		var err error
		if f.check != nil {
			err = l.receiveCheckpoint(f)
		} else {
			err = l.receiveSteps(f)
		}
		if err != nil {
			l.fail(err)
			return
		}
		l.flight, l.heard, l.answered = slices.Delete(l.flight, 0, 1), time.Now(), f.end
		l.release()
		l.wake.Broadcast()
		if l.draining {
			l.w.changed.Signal()
		}
	}
}

// receiveSteps reads the replies to a request. It releases the lock meanwhile.
func (l *lane) receiveSteps(f frame) error {
	var failures []failure
	var refusal resp.Error
	var err error
	answered := 0
	l.w.mu.Unlock()
	for _, step := range f.steps {
		refusal, err = readStep(l.conn.Replies, step)
		if refusal != "" {
			failures = append(failures, failure{step.From, step.To, l.refusal(f.batch.At(step.From).Key, refusal)})
		}
		if err != nil {
			break
		}
		if !step.Partial {
			answered = step.To
		}
	}
	l.w.mu.Lock()
	b := f.batch
	b.failures = append(b.failures, failures...)
	for _, failure := range failures {
		l.refuse(failure.err)
	}
	if answered > 0 {
		b.answered, b.answeredAt = answered, f.end
	}
	if err != nil {
		return l.socketError(err)
	}
	return nil
}

// readStep returns the first refusal among a step's replies. In a transaction that is the cause,
// and the EXECABORT after it only the effect.
func readStep(replies *resp.Reader, step encode.Step) (refusal resp.Error, err error) {
	for i := range step.Replies {
		reply, err := replies.Skim()
		switch {
		case err != nil:
			return refusal, err
		case refusal != "":
		case reply.Err != "":
			refusal = reply.Err
		case step.Watched && reply.Null, step.Want != 0 && i == step.Replies-1 && reply.Int != step.Want:
			refusal = encode.CodeIncomplete + " the staging key changed or lacks a piece"
		}
	}
	return refusal, nil
}
