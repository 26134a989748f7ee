package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"shardload/internal/resp"
)

const (
	answerTimeout  = 9 * time.Second // for Open, Dial, Proxy and Settings
	refreshTimeout = 3 * time.Second // reached only when no server at all answers
)

// socket is a connection that resets when closed, so that the kernel drops what it has not sent.
type socket struct {
	net.Conn // TLS or plain
	tcp      *net.TCPConn
	addr     string
}

// Close skips TLS's closing message, which would wait behind unsent data.
func (s *socket) Close() error {
	_ = s.tcp.SetLinger(0) // fails only if the connection is gone already
	return s.tcp.Close()
}

// Dial connects and logs in, in one round trip, or in none if there is no password or database.
// A refusal by the server wraps a resp.Error. Closing the connection resets it, so that commands
// that were abandoned are not delivered later.
func (f *Fleet) Dial(ctx context.Context, addr string) (*resp.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	conn, _, err := f.start(ctx, addr, f.loginFor(addr))
	return conn, err
}

func (f *Fleet) connect(ctx context.Context, addr string, secure bool) (*socket, error) {
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, connectError(ctx, addr, err)
	}
	s := &socket{tcp, tcp.(*net.TCPConn), addr}
	if !secure {
		return s, nil
	}
	config := f.tls.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(addr)
	}
	client := tls.Client(tcp, config)
	if err := client.HandshakeContext(ctx); err != nil {
		_ = s.Close()
		return nil, handshakeError(ctx, addr, err)
	}
	s.Conn = client
	return s, nil
}

// start connects, and sends the login and the commands together. It returns the commands' replies.
func (f *Fleet) start(ctx context.Context, addr string, l login, commands ...[]string) (*resp.Conn, []resp.Reply, error) {
	s, err := f.connect(ctx, addr, l.tls)
	if err != nil {
		return nil, nil, err
	}
	conn, greeting := resp.NewConn(s), l.commands()
	if len(greeting)+len(commands) == 0 {
		return conn, nil, nil
	}
	all := append(greeting, commands...)
	replies, err := conn.Do(ctx, all...)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "write" {
		if _, reason := conn.Replies.Read(); tlsAlert(reason) { // sent before the server hung up
			err = reason
		}
	}
	if err == nil {
		err = ctx.Err() // if it ended just now, Do may have left a deadline on the socket
	}
	if err != nil {
		err = streamError(ctx, addr, l.tls, err)
	}
	// A server that refuses and then hangs up is better explained by the refusal.
	for i, reply := range replies {
		if refusal := l.refusal(all[i][0], reply); refusal != nil {
			err = fmt.Errorf("%s %w", addr, refusal)
			break
		}
	}
	if err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	return conn, replies[len(greeting):], nil
}

// ask sends the commands on a connection of their own.
func (f *Fleet) ask(ctx context.Context, addr string, l login, commands ...[]string) ([]resp.Reply, error) {
	conn, replies, err := f.start(ctx, addr, l, commands...)
	if err == nil {
		_ = conn.Close()
	}
	return replies, err
}
