package write

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"shardload/internal/encode"
	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/resp"
)

// isFinal reports trouble that trying again cannot mend.
func isFinal(err error) bool { return fleet.Permanent(err) || fault.Status(err) == fault.StatusInput }

// replyCode is the first word of the error reply behind err, or "".
func replyCode(err error) string {
	reply, _ := errors.AsType[resp.Error](err)
	return reply.Code()
}

// passes reports whether the same command may succeed later or elsewhere.
func passes(reply resp.Error) bool {
	switch reply.Code() {
	case "MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "READONLY", "MASTERDOWN", "UNBLOCKED", "REDIRECT",
		"LOADING", "BUSY", "NOREPLICAS", "OOM", "MISCONF", "BUSYKEY", "CROSSSLOT", encode.CodeIncomplete:
		return true
	}
	// A script meets a "non local key" when it has emptied one in a moving slot.
	// The last three are twemproxy's words for a backend that is down.
	for _, words := range []string{
		"max number of clients", "cannot be used with replica", "non local key",
		"ERR Connection ", "ERR Broken pipe", "ERR Software caused connection abort",
	} {
		if strings.Contains(string(reply), words) {
			return true
		}
	}
	return false
}

// patience is how long trouble of this kind is retried. A full server seldom gets better by waiting.
func (w *Writer) patience(err error) time.Duration {
	if w.starting && w.fleet.Kind() == fleet.Sharded && fleet.Unreachable(err) {
		return 0 // a wrong address, most likely, and nobody will name another
	}
	switch replyCode(err) {
	case "OOM", "MISCONF":
		return min(w.opts.RetryFor, 2*time.Second)
	case "BUSYKEY", "CROSSSLOT", "NOSCRIPT", "MOVED", "ASK":
		return max(w.opts.RetryFor, time.Second) // directions, not faults
	}
	return w.opts.RetryFor
}

// silence is how long a master may owe an answer before its connection is given up.
func (w *Writer) silence() time.Duration {
	return min(max(w.opts.RetryFor/2, 2*waitTimeout), 10*time.Second)
}

// refusal explains an error reply to a command for key. It needs no lock.
func (l *lane) refusal(key []byte, reply resp.Error) error {
	reply = innermost(reply)
	var err error
	switch reply.Code() {
	case "OOM":
		err = fmt.Errorf("%s is out of memory: %w (raise maxmemory, add shards or load less)", l.m.addr, reply)
	case "MOVED", "ASK", "TRYAGAIN":
		err = fmt.Errorf("%s cannot take key %s while its slot is moving: %w", l.m.addr, fault.Quote(key), reply)
	case "NOPERM":
		err = fmt.Errorf("%s refused key %s: %w (docs/reliability.md has the least ACL that works)", l.m.addr, fault.Quote(key), reply)
	default:
		err = fmt.Errorf("%s refused key %s: %w", l.m.addr, fault.Quote(key), reply)
	}
	if !passes(reply) && reply.Code() != "NOSCRIPT" { // the next request starts with the script's text
		return fleet.Permanentf("%w", err)
	}
	return err
}

// innermost takes off what EXEC, and scripts on Redis 6.2, put before the cause of an error.
func innermost(reply resp.Error) resp.Error {
	if cause, ok := strings.CutPrefix(string(reply), "EXECABORT Transaction discarded because of: "); ok {
		return resp.Error(strings.TrimPrefix(cause, "-"))
	}
	inScript := strings.HasPrefix(string(reply), "ERR Error running script") || strings.HasPrefix(string(reply), "@user_script:")
	if at := strings.LastIndex(string(reply), ": -"); at >= 0 && inScript {
		return reply[at+len(": -"):]
	}
	return reply
}

func (l *lane) socketError(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%s stopped answering", l.m.addr)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && !fleet.Permanent(err) {
		err = failure.Err // without the addresses again
	}
	return fmt.Errorf("lost the connection to %s: %w", l.m.addr, err)
}
