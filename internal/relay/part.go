package relay

import (
	"errors"
	"fmt"
	"sync/atomic"

	"shardload/internal/resp"
)

// keysPerMGET keeps each command short for the server's other clients.
const keysPerMGET = 512

// A part is what one batch asks of one server in one round. It is the link's from submit to finish.
// Values that are asked for in a row share an MGET, which costs the server far less than a GET each.
type part struct {
	link   *link
	waiter *waiter
	limit  int // on reply, or 0

	onMaster bool

	request []byte
	splits  []int // for each command: 0 if its reply is one piece, else the pieces in its array
	ops     []int // for each piece, the operation that it answers, or noOp
	run     []byte
	runKeys int // in run, the MGET that is still open

	reply    []byte
	ends     []int // of each piece in reply
	overflow bool
	err      error
}

const noOp = -1

// A waiter wakes a batch once, when its last part is finished.
type waiter struct {
	parts atomic.Int32
	done  signal
}

func newWaiter() *waiter { return &waiter{done: make(signal, 1)} }

func (p *part) reset(l *link, w *waiter, limit int) {
	*p = part{link: l, waiter: w, limit: limit, request: p.request[:0], splits: p.splits[:0], ops: p.ops[:0],
		run: p.run[:0], reply: p.reply[:0], ends: p.ends[:0]}
}

func (p *part) addValue(op int, key []byte) {
	p.run, p.ops = resp.AppendBulk(p.run, key), append(p.ops, op)
	if p.runKeys++; p.runKeys == keysPerMGET {
		p.endRun()
	}
}

func (p *part) endRun() {
	if p.runKeys > 0 {
		p.request = append(resp.AppendBulk(resp.AppendArray(p.request, 1+p.runKeys), "MGET"), p.run...)
		p.splits, p.run, p.runKeys = append(p.splits, p.runKeys), p.run[:0], 0
	}
}

// begin starts a command, to which the caller adds so many arguments.
func (p *part) begin(op int, name string, args int) {
	p.endRun()
	p.request = resp.AppendBulk(resp.AppendArray(p.request, 1+args), name)
	p.splits, p.ops = append(p.splits, 0), append(p.ops, op)
}

func (p *part) add(arg []byte) { p.request = resp.AppendBulk(p.request, arg) }

func (p *part) receive(replies *resp.Reader) (err error) {
	for _, pieces := range p.splits {
		if pieces > 0 {
			n, err := replies.Head('*')
			if refusal, refused := errors.AsType[resp.Error](err); refused {
				for range pieces {
					p.reply = resp.AppendError(p.reply, string(refusal))
					p.ends = append(p.ends, len(p.reply))
				}
				continue
			} else if err != nil {
				return err
			} else if n != int64(pieces) {
				return fmt.Errorf("%w: %d values for %d keys", resp.ErrProtocol, n, pieces)
			}
		}
		for range max(pieces, 1) {
			if p.limit > 0 && len(p.reply) > p.limit {
				p.overflow, p.limit = true, 1
				_, err = replies.Skim()
			} else {
				p.reply, err = replies.AppendRaw(p.reply)
				p.ends = append(p.ends, len(p.reply))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *part) finish(err error) {
	p.err = err
	if w := p.waiter; w.parts.Add(-1) == 0 {
		w.done.raise()
	}
}

func (p *part) piece(i int) []byte {
	if i == 0 {
		return p.reply[:p.ends[0]]
	}
	return p.reply[p.ends[i-1]:p.ends[i]]
}

// texts gives each piece that is a bulk string, and "" for any other but an error.
func (p *part) texts() ([]string, error) {
	if p.err != nil {
		return nil, p.err
	}
	texts := make([]string, len(p.ends))
	for i := range texts {
		switch piece := p.piece(i); piece[0] {
		case '-':
			return nil, resp.ErrorOf(piece)
		case '$':
			text, _ := resp.CutBulk(piece)
			texts[i] = string(text)
		case '*':
			texts[i] = string(piece)
		}
	}
	return texts, nil
}
