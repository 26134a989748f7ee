package e2e

import (
	"time"

	"shardload/internal/redistest"
)

const soakMoment = 200 * time.Millisecond

// soakFaults each strike while rows flow, and heal. One that does not suit the run returns false.
var soakFaults = map[string]func(*soakRun) bool{
	"task killed": (*soakRun).killTask,
	"clients killed": func(s *soakRun) bool {
		s.flow(20 * time.Millisecond)
		hangUpOnClients(s.masters[s.anyShard()])
		return true
	},
	"stall": func(s *soakRun) bool {
		master := s.masters[s.anyShard()]
		master.Pause()
		s.flow(soakMoment)
		master.Resume()
		return true
	},
	"maxclients": func(s *soakRun) bool {
		if s.cluster != nil || s.sentinel != nil { // their own connections count too
			return false
		}
		master := s.masters[s.anyShard()]
		master.Do("CONFIG", "SET", "maxclients", 1)
		hangUpOnClients(master)
		s.flow(soakMoment)
		master.Do("CONFIG", "SET", "maxclients", 1000)
		return true
	},
	"writes refused": func(s *soakRun) bool {
		master := s.masters[s.anyShard()]
		s.flow(10 * time.Millisecond)
		master.Do("CONFIG", "SET", "min-replicas-to-write", 5)
		time.Sleep(time.Duration(s.random.Int64N(int64(soakMoment))))
		master.Do("CONFIG", "SET", "min-replicas-to-write", 0)
		return true
	},
	"random resets": onLink(func(s *soakRun, link *redistest.Link) {
		link.ResetRandomly(s.random.Uint64(), 20_000+s.random.IntN(200_000))
		s.flow(2 * soakMoment)
		link.ResetRandomly(0, 0)
	}),
	"replies dropped": onLink(func(s *soakRun, link *redistest.Link) {
		link.DropReplies(true)
		s.flow(soakMoment)
		link.DropReplies(false)
		link.Reset()
	}),
	"black hole": onLink(func(s *soakRun, link *redistest.Link) {
		link.BlackHole(true)
		s.flow(soakMoment)
		link.BlackHole(false)
		link.Reset()
	}),
	"replica frozen and cut off": onReplica(func(s *soakRun, shard int) bool {
		s.replicas[shard].Pause()
		s.flow(soakMoment)
		s.masters[shard].Do("CLIENT", "KILL", "TYPE", "replica")
		s.replicas[shard].Resume()
		s.masters[shard].AwaitReplica(s.replicas[shard])
		return true
	}),
	"failover": onReplica(func(s *soakRun, shard int) bool {
		return s.failOver(shard, func() {
			s.flow(20 * time.Millisecond)
			if s.cluster != nil {
				promote(s, s.replicas[shard])
			}
		})
	}),
	"master killed": onReplica(func(s *soakRun, shard int) bool {
		return s.failOver(shard, func() {
			s.flow(20 * time.Millisecond)
			s.masters[shard].Kill()
		})
	}),
	"slots moved": func(s *soakRun) bool {
		if s.cluster == nil || s.disrupted {
			return false
		}
		var moves []*redistest.Migration
		for _, tag := range s.random.Perm(planTags)[:6] {
			if slot, to := s.cluster.Slot(spreadKey(tag)), s.masters[s.anyShard()]; s.cluster.Owner(slot) != to {
				moves = append(moves, s.cluster.BeginMove(slot, to))
				moves[len(moves)-1].MoveKeys(1 + s.random.IntN(50))
			}
		}
		s.flow(soakMoment)
		for _, move := range moves {
			move.Finish()
		}
		s.resharded = true
		return true
	},
	"master restarted empty": func(s *soakRun) bool {
		// What was there before the load is not the load's to vouch for.
		if s.disrupted || s.links == nil || s.load.plan.before != nil || s.random.IntN(2) == 0 {
			return false
		}
		s.disrupted, s.lossy = true, true
		s.flow(soakMoment)
		s.masters[s.anyShard()].Restart()
		return true
	},
}

func onLink(strike func(*soakRun, *redistest.Link)) func(*soakRun) bool {
	return func(s *soakRun) bool {
		if s.links != nil {
			strike(s, s.links[s.anyShard()])
		}
		return s.links != nil
	}
}

func onReplica(strike func(s *soakRun, shard int) bool) func(*soakRun) bool {
	return func(s *soakRun) bool { return s.replicas != nil && !s.disrupted && strike(s, s.anyShard()) }
}

// failOver has a shard's replica take over, after strike.
func (s *soakRun) failOver(shard int, strike func()) bool {
	// A reshard does not wait for replicas, so a failover right after it can lose keys by itself.
	if s.cluster == nil && s.sentinel == nil || s.resharded {
		return false
	}
	s.disrupted = true
	strike()
	replica := s.replicas[shard]
	s.load.await("a promotion", func() bool {
		if s.sentinel != nil { // refused while one is under way
			s.sentinel.Client.Do(s.Context(), "SENTINEL", "FAILOVER", redistest.SentinelName)
		}
		return replica.Info("role") == "master"
	})
	s.masters[shard] = replica
	return true
}
