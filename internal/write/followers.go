package write

import (
	"context"
	"slices"
	"sync"
	"time"

	"shardload/internal/encode"
	"shardload/internal/fleet"
)

// followerTimeout is short because a master may know its replicas by addresses that lead nowhere from here.
const followerTimeout = time.Second

// followers is what a master's replicas can apply. In an upgrade they may be older than their master.
type followers struct {
	answers []fleet.Abilities
	unknown bool // some online replica gave none
	copied  bool // all have loaded a snapshot by this master, so they know its encodings
}

// askFollowers needs no lock.
func (w *Writer) askFollowers(addr string, info fleet.Info, online int) followers {
	shard, _ := w.shardOf(addr)
	announced := info.OnlineReplicas(addr)
	ctx, cancel := context.WithTimeout(w.ctx, followerTimeout)
	defer cancel()
	f := followers{copied: info.ReplID != "" && !info.Promoted()}
	var asking sync.WaitGroup
	var mu sync.Mutex
	answered := map[string]bool{}
	for _, replica := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(shard.Replicas, announced)))) {
		asking.Go(func() {
			if abilities, err := w.fleet.AbilitiesOf(ctx, replica); err == nil {
				mu.Lock()
				defer mu.Unlock()
				f.answers, answered[replica] = append(f.answers, abilities), true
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

// limit takes from a master's commands those that a replica might pass over.
func (f followers) limit(server *encode.Server) {
	if f.unknown {
		if server.MSetEx = false; !f.copied {
			server.DumpVersion = min(server.DumpVersion, encode.DumpVersionOf(0, 0))
		}
	}
	for _, replica := range f.answers {
		server.MSetEx = server.MSetEx && replica.MSetEx
		if server.DumpVersion = min(server.DumpVersion, encode.DumpVersionOf(replica.Release[0], replica.Release[1])); !replica.Restore {
			server.DumpVersion = 0
		}
	}
}
