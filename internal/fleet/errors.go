package fleet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"shardload/internal/fault"
	"shardload/internal/resp"
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanentf formats an error for which Permanent is true.
func Permanentf(format string, args ...any) error { return permanentError{fmt.Errorf(format, args...)} }

// Permanent reports whether trying again cannot help: wrong usage, a wrong password, a bad
// certificate, a server that is not Redis. It also judges what is read from a connection of Dial.
func Permanent(err error) bool {
	_, marked := errors.AsType[permanentError](err)
	reply, _ := errors.AsType[resp.Error](err)
	switch reply.Code() {
	case "NOAUTH", "WRONGPASS", "DENIED":
		return true
	}
	return marked || errors.Is(err, resp.ErrProtocol) || tlsAlert(err) || fault.Status(err) == fault.StatusUsage
}

var (
	errHungUp      = errors.New("closed the connection") // or reset it
	errUnreachable = errors.New("cannot connect")
	errPlainHangUp = errors.New("if it uses TLS, write rediss://")
)

// Unreachable reports whether no connection could be made at all.
func Unreachable(err error) bool { return errors.Is(err, errUnreachable) }

// tlsAlert reports whether the server ended the TLS session with a reason.
// Under TLS 1.3 its verdict on our certificate comes only with the first read.
func tlsAlert(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "remote error"
}

func connectError(ctx context.Context, addr string, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	if errors.Is(err, syscall.ECONNRESET) { // so soon after the handshake that connect reports it
		return fmt.Errorf("%s %w without an answer", addr, errHungUp)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = failure.Err // without the address again
	}
	if failure, ok := errors.AsType[*os.SyscallError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("%w to %s: %w", errUnreachable, addr, err)
}

func handshakeError(ctx context.Context, addr string, err error) error {
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		hint := "--tls-ca names the authority to trust"
		if _, wrongName := errors.AsType[x509.HostnameError](err); wrongName {
			hint = "--tls-server-name gives the name to expect"
		}
		return Permanentf("%s has a TLS certificate that cannot be trusted: %w (%s)", addr, failure.Err, hint)
	}
	const hint = "if it does not use TLS, write redis:// and leave out the --tls flags"
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return Permanentf("%s does not answer in TLS (%s)", addr, hint)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer the TLS handshake in time (%s)", addr, hint)
	}
	if _, network := errors.AsType[net.Error](err); network || ctx.Err() != nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return streamError(ctx, addr, true, err)
	}
	return Permanentf("the TLS handshake with %s failed: %w", addr, err)
}

// streamError explains a failure to write or read.
func streamError(ctx context.Context, addr string, secure bool, err error) error {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case ctx.Err() != nil:
		return fmt.Errorf("%s accepted the connection but did not answer in time", addr)
	case errors.Is(err, resp.ErrProtocol):
		return fmt.Errorf("%s is not a Redis server: %w", addr, err)
	case tlsAlert(err):
		return fmt.Errorf("%s refused the TLS session: %w (--tls-cert and --tls-key give a client certificate)", addr, err)
	case secure:
		return fmt.Errorf("%s %w without an answer", addr, errHungUp)
	}
	return fmt.Errorf("%s %w without an answer (%w)", addr, errHungUp, errPlainHangUp)
}

// denied reports whether reply says that a command is missing or not allowed, and will stay so.
func denied(reply resp.Error) bool {
	return reply.Code() == "NOPERM" || reply.Code() == "ERR" && !full(reply)
}

func full(reply resp.Error) bool {
	return strings.HasPrefix(string(reply), "ERR max number of clients")
}

// refusal is the error, to follow the server's address, if reply turns the whole connection away.
func (l login) refusal(command string, reply resp.Reply) error {
	switch refused := reply.Err; {
	case full(refused), refused.Code() == "DENIED":
		return fmt.Errorf("refused the connection: %w", refused)
	case refused.Code() == "NOAUTH":
		return fmt.Errorf("needs a password, in the URL or in --password-file: %w", resp.Error("NOAUTH Authentication required"))
	case command != "AUTH" && command != "SELECT", reply.Text == "OK":
		return nil
	case refused == "":
		return fmt.Errorf("is not a Redis server: %w", resp.ErrProtocol)
	case command == "AUTH":
		return l.authRefusal(refused)
	case denied(refused):
		return fault.Usagef("does not allow database %d: %w (on a Cluster, use database 0)", l.db, refused)
	default:
		return fmt.Errorf("refused the connection: %w", refused)
	}
}

func (l login) authRefusal(refused resp.Error) error {
	if refused == noPasswordSet || strings.Contains(string(refused), "without any password configured") {
		return nil // the server is open to all
	}
	// A server without AUTH quotes the arguments back.
	text, _, _ := strings.Cut(string(refused), ", with args")
	if l.user != "" {
		return Permanentf("refused the password of user %s: %w", fault.Quote(l.user), resp.Error(text))
	}
	return Permanentf("refused the password: %w", resp.Error(text))
}
