package relay

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"shardload/internal/fleet"
	"shardload/internal/resp"
)

// unwantedFor is how long the link to a server that has left the layout stays open.
const unwantedFor = 10 * time.Second

// servers holds the links. Dials run in the background, so that a dead host delays nothing.
type servers struct {
	mu    sync.Mutex
	known map[string]*server
}

type server struct {
	link    *link
	dialing chan struct{} // closed when the dial has ended; nil between dials
	tried   time.Time
	problem error // why there is no link
	wanted  time.Time
}

// linkTo gives the working link to addr, or starts to make one and says why there is none.
func (r *Relay) linkTo(addr string) (*link, error) {
	r.servers.mu.Lock()
	defer r.servers.mu.Unlock()
	s := r.servers.known[addr]
	if s == nil {
		s = &server{problem: fmt.Errorf("not yet connected to %s", addr)}
		r.servers.known[addr] = s
	}
	if s.wanted = time.Now(); s.link != nil && s.link.alive() {
		return s.link, nil
	} else if s.link != nil {
		s.link, s.problem = nil, s.link.fail(nil)
	}
	if s.dialing == nil && time.Since(s.tried) > 5*leastRest && r.life.Err() == nil {
		s.dialing, s.tried = make(chan struct{}), s.wanted
		r.tasks.Go(func() { r.run(s, addr) })
	}
	return nil, s.problem
}

// run is the life of one link.
func (r *Relay) run(s *server, addr string) {
	l, err := r.dial(addr)
	r.servers.mu.Lock()
	close(s.dialing)
	s.link, s.problem, s.dialing = l, err, nil
	r.servers.mu.Unlock()
	if err == nil {
		r.resurvey.raise()
		<-l.broken
		r.resurvey.raise()
		r.relayout.raise()
	}
}

func (r *Relay) dial(addr string) (*link, error) {
	ctx, cancel := context.WithTimeout(r.life, silence)
	defer cancel()
	conn, err := r.fleet.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	l := newLink(addr, Direct(conn.Conn))
	r.tasks.Go(l.write)
	r.tasks.Go(func() {
		defer context.AfterFunc(r.life, func() { _ = l.fail(ErrClosed) })()
		l.read()
	})
	if r.fleet.Kind() == fleet.Cluster {
		_, err = l.ask([]string{"READONLY"})
	}
	if err == nil {
		p := l.probe()
		l.runID, err = p.RunID, p.err
	}
	if err != nil {
		_ = l.fail(err)
		return nil, err
	}
	return l, nil
}

// connectAll tries every server of the layout once.
func (r *Relay) connectAll() {
	for _, shard := range r.fleet.Layout().Shards {
		for _, addr := range append([]string{shard.Master}, shard.Replicas...) {
			_, _ = r.linkTo(addr)
		}
	}
	var dials []chan struct{}
	r.servers.mu.Lock()
	for _, s := range r.servers.known {
		if s.dialing != nil {
			dials = append(dials, s.dialing)
		}
	}
	r.servers.mu.Unlock()
	for _, dial := range dials {
		<-dial
	}
}

func (r *Relay) dropUnwanted() {
	r.servers.mu.Lock()
	defer r.servers.mu.Unlock()
	for addr, s := range r.servers.known {
		if s.dialing == nil && time.Since(s.wanted) > unwantedFor {
			delete(r.servers.known, addr)
			if s.link != nil {
				_ = s.link.fail(errors.New("it has left the fleet"))
			}
		}
	}
}

// A probe is what a server says of itself.
type probe struct {
	fleet.Info
	link   *link
	err    error
	secret bool // it does not allow INFO
}

func (r *Relay) probe(addr string) probe {
	l, err := r.linkTo(addr)
	if err != nil {
		return probe{err: err}
	}
	return l.probe()
}

func (l *link) probe() probe {
	texts, err := l.ask([]string{"INFO"})
	switch refusal, refused := errors.AsType[resp.Error](err); {
	case refusal.Code() == "NOPERM", strings.HasPrefix(string(refusal), "ERR unknown command"):
		return probe{link: l, secret: true}
	case refused:
		return probe{err: fmt.Errorf("%s answers: %w", l.addr, err)}
	case err != nil:
		return probe{err: err}
	}
	return probe{link: l, Info: fleet.ParseInfo(texts[0])}
}

// settled reports whether the server has told what it holds.
func (p probe) settled() bool { return p.err == nil && !p.secret && !p.Loading }

// migrating reports whether a master of a Cluster is giving slots away, which its line shows as "[slot->-node]".
func (l *link) migrating() bool {
	texts, err := l.ask([]string{"CLUSTER", "NODES"})
	return err == nil && strings.Contains(texts[0], "->-")
}
