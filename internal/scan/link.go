package scan

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shardload/internal/fleet"
	"shardload/internal/resp"
)

// silence is how long a server may take over one exchange before it counts as gone.
const silence = 20 * time.Second

// Link is a connection on which no exchange hangs, and whose errors say if Retry should try again.
type Link struct {
	*resp.Conn
	Addr string
}

// Dial connects. With replica set, a replica in a Cluster will answer reads itself.
func Dial(ctx context.Context, f *fleet.Fleet, addr string, replica bool) (*Link, error) {
	conn, err := f.Dial(ctx, addr)
	if err != nil {
		return nil, Transient(err)
	}
	l := &Link{conn, addr}
	if replica && f.Kind() == fleet.Cluster {
		if _, err := l.Ask(ctx, []string{"READONLY"}); err != nil {
			l.Close()
			return nil, err
		}
	}
	return l, nil
}

// Close hangs up, if there is a link.
func (l *Link) Close() {
	if l != nil {
		_ = l.Conn.Close()
	}
}

// CloseWhen makes the end of ctx break off reads and writes, until stop is called.
func (l *Link) CloseWhen(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, l.Close)
}

// Extend gives the server its full time again.
func (l *Link) Extend() { _ = l.SetDeadline(time.Now().Add(silence)) }

// Send starts an exchange.
func (l *Link) Send(request []byte) error {
	l.Extend()
	_, err := l.Write(request)
	return err
}

// Ask is one exchange. Error replies are left in the replies.
func (l *Link) Ask(ctx context.Context, commands ...[]string) ([]resp.Reply, error) {
	l.Extend()
	replies, err := l.Do(ctx, commands...)
	return replies, l.Explain(commands[0][0], err)
}

// Explain names the server and the command in an error of the stream or an error reply.
func (l *Link) Explain(command string, err error) error {
	if err == nil {
		return nil
	}
	reply, refused := errors.AsType[resp.Error](err)
	if !refused {
		return Transient(fmt.Errorf("lost the connection to %s during %s: %w", l.Addr, command, err))
	}
	err = fmt.Errorf("%s refused %s: %w", l.Addr, command, err)
	switch reply.Code() {
	case "MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "READONLY", "MASTERDOWN", "REDIRECT", "UNBLOCKED", "LOADING", "BUSY", "NOREPLICAS":
		return Transient(err)
	}
	return err
}

type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// Transient marks err as one after which Retry tries again, unless fleet.Permanent rules that out.
func Transient(err error) error {
	if err == nil || fleet.Permanent(err) {
		return err
	}
	return transientError{err}
}

// Retry calls try until it ends with no transient error. It gives up once patience has passed since
// the first such error. The error that it returns is not transient, so retries do not nest.
func Retry(ctx context.Context, patience time.Duration, try func() error) error {
	var giveUp time.Time
	for rest := 20 * time.Millisecond; ; rest = min(2*rest, time.Second) {
		err := try()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		passing, ok := errors.AsType[transientError](err)
		if !ok {
			return err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(patience)
		}
		if !time.Now().Before(giveUp) {
			return passing.error
		}
		if err := fleet.Sleep(ctx, rest); err != nil {
			return err
		}
	}
}
