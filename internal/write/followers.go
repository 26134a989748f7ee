package write

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"shardload/internal/encode"
	"shardload/internal/fleet"
)

// reachTimeout is short because a master may know its replicas by addresses that lead nowhere from here.
const reachTimeout = time.Second

// followers is what a master's replicas can apply. In an upgrade they may be older than their master.
type followers struct {
	answers []fleet.Abilities
	unknown bool // some online replica gave none
	copied  bool // all have loaded a snapshot by this master, so they know its encodings
}

// askFollowers also asks listed replicas that are not online, since they may catch up later. It needs no lock.
func (w *Writer) askFollowers(addr string, info fleet.Info, online int) followers {
	if w.opts.Mode != encode.Replace { // the other modes use no command that is newer than 6.2
		return followers{}
	}
	shard, _ := w.shardOf(addr)
	announced := info.OnlineReplicas(addr)
	f := followers{copied: info.ReplID != "" && !info.Promoted()}
	var asking sync.WaitGroup
	var mu sync.Mutex
	answered := map[string]bool{}
	for _, replica := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(shard.Replicas, announced)))) {
		asking.Go(func() {
			patience := reachTimeout
			if slices.Contains(announced, replica) {
				if !w.reaches(replica) {
					return
				}
				patience = w.silence() // WAIT would have us wait for it anyway
			}
			ctx, cancel := context.WithTimeout(w.ctx, patience)
			defer cancel()
			if abilities, err := w.fleet.AbilitiesOf(ctx, replica); err == nil {
				mu.Lock()
				defer mu.Unlock()
				f.answers, answered[replica] = append(f.answers, abilities), abilities.Follows
			}
		})
	}
	asking.Wait()
	// The two lists may name one replica in two ways, so one of them must account for all.
	short := func(addrs []string) bool {
		return len(slices.DeleteFunc(slices.Clone(addrs), func(a string) bool { return !answered[a] })) < online
	}
	f.unknown = short(shard.Replicas) && short(announced)
	return f
}

func (w *Writer) reaches(addr string) bool {
	conn, err := (&net.Dialer{Timeout: reachTimeout}).DialContext(w.ctx, "tcp", addr)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// limit takes from a master's commands those that a replica might pass over.
// It reports whether one has said that it would.
func (f followers) limit(server *encode.Server) (lacking bool) {
	allowed := *server
	for _, replica := range f.answers {
		server.MSetEx = server.MSetEx && replica.MSetEx
		if server.DumpVersion = min(server.DumpVersion, encode.DumpVersionOf(replica.Release[0], replica.Release[1])); !replica.Restore {
			server.DumpVersion = 0
		}
	}
	lacking = *server != allowed
	if f.unknown {
		if server.MSetEx = false; !f.copied {
			server.DumpVersion = min(server.DumpVersion, encode.DumpVersionOf(0, 0))
		}
	}
	return lacking
}

// hasNewFollowers reports whether replicas may have come online since the probe.
func (m *master) hasNewFollowers() bool { return m.probed && m.expected > m.probedFor }

// meetFollowers asks them. It releases the lock meanwhile.
func (l *lane) meetFollowers() {
	w, m, info, online := l.w, l.m, l.checks.info, l.m.expected
	m.probedFor, m.meeting = online, true
	w.mu.Unlock()
	replicas := w.askFollowers(m.addr, info, online)
	w.mu.Lock()
	if m.meeting = false; replicas.limit(&m.server) {
		l.refuse(fleet.Permanentf("a replica that is older than %s came online during the load, and may have passed over "+
			"writes that it does not know (run the load again)", m.addr))
	}
	l.notify()
}
