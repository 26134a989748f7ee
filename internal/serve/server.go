// Package serve is a read-only Redis endpoint for the current version of a dataset, under the keys
// that were loaded. It keeps no state, so any number can stand behind a load balancer.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"shardload/internal/relay"
)

const (
	loginTime = 10 * time.Second // for a new client's password
	stopTime  = 10 * time.Second // for clients to take their last replies
)

// Options are what a Server asks of its clients.
type Options struct {
	Password   string      // none if empty
	TLS        *tls.Config // none if nil
	MaxClients int
	MaxRequest int // bytes
}

// Server serves one dataset.
type Server struct {
	relay    *relay.Relay
	opts     Options
	metrics  metrics
	stopping atomic.Bool

	mu      sync.Mutex
	clients map[net.Conn]bool
}

// New does not take over the relay: close that after Serve.
func New(r *relay.Relay, opts Options) *Server {
	return &Server{relay: r, opts: opts, clients: map[net.Conn]bool{}}
}

// Serve takes clients until ctx ends. It then answers the requests that it has read, closes the
// listener and all connections, and returns.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	var sessions sync.WaitGroup
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			break
		} else if err != nil { // out of file descriptors, until a client leaves
			time.Sleep(50 * time.Millisecond)
			continue
		}
		if s.admit(conn) {
			id := s.metrics.accepted.Add(1)
			sessions.Go(func() { s.attend(conn, id) })
			continue
		}
		s.metrics.rejected.Add(1)
		if s.opts.TLS == nil {
			_, _ = conn.Write([]byte("-ERR max number of clients reached\r\n"))
		}
		_ = conn.Close()
	}
	s.stopping.Store(true)
	s.eachClient(func(conn net.Conn) error { return conn.SetReadDeadline(time.Now()) })
	defer time.AfterFunc(stopTime, func() { s.eachClient(net.Conn.Close) }).Stop()
	sessions.Wait()
}

func (s *Server) admit(conn net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.clients) >= s.opts.MaxClients {
		return false
	}
	s.clients[conn] = true
	return true
}

func (s *Server) attend(raw net.Conn, id int64) {
	conn := relay.Direct(raw)
	if s.opts.TLS != nil {
		conn = tls.Server(conn, s.opts.TLS)
	}
	session := newSession(s, conn, id)
	if !session.admitted { // or strangers could keep all the places
		session.login = time.AfterFunc(loginTime, func() { _ = raw.Close() })
		defer session.login.Stop()
	}
	session.run()
	s.mu.Lock()
	delete(s.clients, raw)
	s.mu.Unlock()
	_ = conn.Close()
}

func (s *Server) eachClient(do func(net.Conn) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for conn := range s.clients {
		_ = do(conn) // it has closed already
	}
}
