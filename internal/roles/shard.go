// Package roles changes which servers are the master and the replicas of a shard in a shards file.
//
// Nothing is recorded along the way. Each operation reads from the servers how far it has come,
// so one that was killed is finished by running it again. The file changes only after the servers have.
package roles

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"shardload/internal/fault"
	"shardload/internal/fleet"
)

const (
	pollInterval = 20 * time.Millisecond
	lookTimeout  = 5 * time.Second
	mostResyncs  = 3
)

// Options say which shard to work on.
type Options struct {
	File, Shard string
	RetryFor    time.Duration // how long a replica may make no progress
	DryRun      bool          // stop after the checks
	Notef       func(format string, args ...any)
}

// Shard is one shard of an open fleet.
type Shard struct {
	listed  fleet.Shard
	servers *fleet.Fleet
	opts    Options
}

// Find picks the shard that opts names.
func Find(servers *fleet.Fleet, opts Options) (*Shard, error) {
	var names []string
	for _, shard := range servers.Layout().Shards {
		if shard.Name == opts.Shard {
			return &Shard{shard, servers, opts}, nil
		}
		names = append(names, shard.Name)
	}
	return nil, fault.Usagef("%s has no shard %s, only %s", opts.File, fault.Quote(opts.Shard), strings.Join(names, ", "))
}

// server is what one server said at one moment.
type server struct {
	addr string
	fleet.Info
	err     error
	refuses bool // it answered, but with an error
}

func (s *Shard) look(ctx context.Context, addr string) server {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	text, err := s.servers.Client(addr).Info(ctx).Result()
	_, refuses := errors.AsType[redis.Error](err)
	if err != nil && !strings.Contains(err.Error(), addr) {
		err = fmt.Errorf("%s: %w", addr, err)
	}
	return server{addr, fleet.ParseInfo(text), err, refuses || fleet.Permanent(err)}
}

func (s *Shard) lookAtAll(ctx context.Context, addrs []string) []server {
	all := make([]server, len(addrs))
	var looking sync.WaitGroup
	for i, addr := range addrs {
		looking.Go(func() { all[i] = s.look(ctx, addr) })
	}
	looking.Wait()
	return all
}

func (s server) isMaster() bool { return s.Role == "master" }

// follows reports whether s is set to replicate master, or gets its stream under another address.
func (s server) follows(master server) bool {
	return s.Role == "slave" && (s.Upstream() == master.addr || s.LinkUp() && s.ReplID == master.ReplID)
}

func (s *Shard) do(ctx context.Context, addr string, command ...any) error {
	if err := s.servers.Client(addr).Do(ctx, command...).Err(); err != nil {
		// An unknown command is quoted back with its arguments, and one may be a password.
		cause, _, _ := strings.Cut(err.Error(), ", with args")
		return fmt.Errorf("%s refused %v: %s", addr, command[0], cause)
	}
	return nil
}

func (s *Shard) setting(ctx context.Context, addr, name string) string {
	return s.servers.Client(addr).ConfigGet(ctx, name).Val()[name]
}

// admit lets replica log in to master as we do, unless it has credentials for that of its own.
func (s *Shard) admit(ctx context.Context, replica, master string) error {
	user, password, tls := s.servers.Credentials(master)
	var settings [][2]string
	if tls && s.setting(ctx, replica, "tls-replication") == "no" {
		settings = append(settings, [2]string{"tls-replication", "yes"})
	}
	if own := s.setting(ctx, replica, "masterauth"); password != "" && (own == "" || s.isOurs(replica, own)) && own != password {
		settings = append(settings, [2]string{"masteruser", user}, [2]string{"masterauth", password})
	}
	for _, pair := range settings {
		if err := s.do(ctx, replica, "CONFIG", "SET", pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// isOurs reports whether a password is one of the file's, as opposed to one made for replication.
func (s *Shard) isOurs(replica, password string) bool {
	return slices.ContainsFunc(append([]string{replica, s.listed.Master}, s.listed.Replicas...), func(addr string) bool {
		_, ours, _ := s.servers.Credentials(addr)
		return ours == password
	})
}

func (s *Shard) point(ctx context.Context, replica, master string) error {
	if err := s.admit(ctx, replica, master); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(master)
	return s.do(ctx, replica, "REPLICAOF", host, port)
}

// remember writes a server's role to its configuration file, for its next start.
func (s *Shard) remember(ctx context.Context, addr string) {
	seen := s.look(ctx, addr)
	// A master with nothing on disk is safer if it starts as the replica that it was.
	if seen.isMaster() && seen.Number("aof_enabled") == 0 {
		return
	}
	if err := s.do(ctx, addr, "CONFIG", "REWRITE"); err != nil {
		s.opts.Notef("%s will forget its new role when it restarts, so change its configuration (%v)", addr, err)
	}
}

// awaitSync returns once replica has all that master had a moment before.
func (s *Shard) awaitSync(ctx context.Context, replica, master string) error {
	first := s.look(ctx, master)
	goal, progress, since := first.Offset, "", time.Now()
	for pause := pollInterval; ; pause = min(pause+pollInterval/4, time.Second) {
		m, r := s.look(ctx, master), s.look(ctx, replica)
		online := !slices.ContainsFunc(m.Replicas, func(r fleet.Replica) bool { return !r.Online })
		trouble := errors.Join(m.err, r.err)
		switch {
		case trouble != nil:
		case m.RunID != first.RunID && first.err == nil, !m.isMaster():
			return fmt.Errorf("%s has restarted, or is no longer a master", master)
		case r.isMaster():
			return fmt.Errorf("%s has stopped being a replica", replica)
		case r.LinkUp() && r.ReplID == m.ReplID && r.Offset >= goal && (online || r.Offset > goal):
			return nil
		case m.Number("sync_full") > first.Number("sync_full")+int64(mostResyncs+len(s.listed.Replicas)) && first.err == nil:
			return fmt.Errorf("%s starts its copy of %s over and over (see its log: it may be an older version, "+
				"or the master's client-output-buffer-limit for replicas may be too small)", replica, master)
		default:
			trouble = fmt.Errorf("%s does not catch up with %s (see its log: it may lack masterauth, or a route to that address)", replica, master)
		}
		// The master's pings alone move an offset by a few bytes, and are no progress.
		now := fmt.Sprint(r.Offset>>12, r.Fields["master_sync_read_bytes"], r.Fields["loading_loaded_bytes"], m.Fields["current_save_keys_processed"])
		if now != progress && r.err == nil {
			progress, since = now, time.Now()
		}
		// A master waits some seconds for more replicas before it starts a copy.
		if waited := time.Since(since); waited > s.opts.RetryFor && (online || waited > 10*time.Second) {
			return trouble
		}
		if err := fleet.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// gather makes replicas follow master. One that does not answer is only reported.
func (s *Shard) gather(ctx context.Context, master string, replicas []string) error {
	var pointed []string
	for _, r := range s.lookAtAll(ctx, replicas) {
		if r.err != nil {
			s.opts.Notef(`%v: once it is back, "loader promote" makes it follow %s`, r.err, master)
			continue
		}
		if err := s.point(ctx, r.addr, master); err != nil {
			return err
		}
		s.remember(ctx, r.addr)
		pointed = append(pointed, r.addr)
	}
	for _, addr := range pointed {
		if err := s.awaitSync(ctx, addr, master); err != nil {
			return fmt.Errorf("%s is the master, but %w", master, err)
		}
	}
	return nil
}

func without(addrs []string, addr string) []string {
	return slices.DeleteFunc(slices.Clone(addrs), func(a string) bool { return a == addr })
}
