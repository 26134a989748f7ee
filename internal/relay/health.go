package relay

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"shardload/internal/dataset"
	"shardload/internal/fleet"
)

// afterMigration bridges the gaps between the slots of one resharding.
const afterMigration = 10 * time.Second

// shardHealth is what surveys remember of a shard.
//
// No key marks a server as holding a version, so the proof is its place in the replication stream.
// The master had all of a version when that became current, so its offset at any later time is a
// goal: a replica at or past it has the version too.
type shardHealth struct {
	version *dataset.Version // that the next three are about
	goalID  string           // the master's replication ID
	goal    int64
	proven  map[string]bool // run IDs of the servers that have reached a goal

	lineage lineage // starts anew with each version that is newly published
	members []string

	healthy   []*link
	behind    map[*link]stall // the replicas that were short of their master's offset
	replicas  []string        // of a standalone master, which no layout keeps track of
	migrated  time.Time
	lostSince time.Time
	told      string
	turn      atomic.Uint64
}

type stall struct {
	offset int64
	since  time.Time
}

// noteStalls keeps track of how long each replica that is behind has not moved.
func (h *shardHealth) noteStalls(master probe, replicas []probe) {
	behind := map[*link]stall{}
	for _, p := range replicas {
		if p.ReplID == master.ReplID && p.Offset < master.Offset {
			if behind[p.link] = h.behind[p.link]; behind[p.link].offset != p.Offset || behind[p.link].since.IsZero() {
				behind[p.link] = stall{p.Offset, time.Now()}
			}
		}
	}
	h.behind = behind
}

// replicasOf is the list that a standalone master last gave, and any other that was still healthy.
func (h *shardHealth) replicasOf(shard fleet.Shard, master probe) []string {
	if h.replicas == nil {
		h.replicas = shard.Replicas
	}
	if online := master.OnlineReplicas(shard.Master); len(online) > 0 {
		for _, l := range h.healthy {
			online = append(online, l.addr)
		}
		slices.Sort(online)
		h.replicas = slices.Compact(online)
	}
	return h.replicas
}

// justBehind reports whether a replica that was healthy is short of a goal that is about to be set.
func (h *shardHealth) justBehind(version *dataset.Version, master, replica probe) bool {
	return (version != h.version || master.ReplID != h.goalID) && slices.Contains(h.healthy, replica.link) &&
		replica.LinkUp() && replica.ReplID == master.ReplID && replica.Offset < master.Offset
}

// judge sorts a shard's servers into tiers, and says what is wrong with those that are not healthy.
func (h *shardHealth) judge(version *dataset.Version, home bool, master probe, replicas []probe) (tiers [tierCount][]*link, problems []string) {
	all := append([]probe{master}, replicas...)
	h.lineage.trace(all, h.proven, func(p probe) bool { return h.lineage.shows(p, version, home) })
	if version != h.version || h.proven == nil {
		h.version, h.goalID, h.proven = version, "", map[string]bool{}
	}
	h.noteStalls(master, replicas)
	for i, p := range all {
		tier, problem := healthyReplicas, h.unfit(p)
		fit := problem == nil
		if fit && i == 0 {
			tier, problem = theMaster, h.leads(p)
		} else if fit {
			problem = h.keepsUp(p, len(tiers[theMaster]) > 0)
		}
		if problem == nil {
			h.proven[p.RunID] = true
			tiers[tier] = append(tiers[tier], p.link)
			continue
		}
		problems = append(problems, problem.Error())
		if fit && !p.secret && (h.proven[p.RunID] || h.goalID == "" && followedAtPublish(p, version)) {
			h.proven[p.RunID] = true
			tiers[standIns] = append(tiers[standIns], p.link)
		}
	}
	h.healthy = tiers[healthyReplicas]
	return tiers, problems
}

// unfit says why a server cannot be read in any role.
func (h *shardHealth) unfit(p probe) error {
	switch {
	case p.err != nil || p.secret:
		return p.err
	case p.Loading:
		delete(h.proven, p.RunID)
		return errors.New(p.link.addr + " is loading")
	case p.link.lacks.Load(): // its misses would be false
		return fmt.Errorf("%s %w", p.link.addr, errLacks)
	}
	return nil
}

// leads sets the goal. A master that has been moved follows its successor, and is as good.
func (h *shardHealth) leads(p probe) error {
	if p.Role == "slave" && !p.LinkUp() {
		return errors.New(p.link.addr + " is no longer a master")
	}
	if p.ReplID != h.goalID {
		h.goalID, h.goal = p.ReplID, p.Offset
		h.lineage.raise(p)
	}
	return nil
}

func (h *shardHealth) keepsUp(p probe, masterUp bool) error {
	stall, behind := h.behind[p.link]
	switch addr := p.link.addr; {
	case p.secret:
		return errors.New(addr + " does not allow INFO, which tells whether it keeps up")
	case !p.LinkUp():
		return errors.New(addr + " has no link to its master")
	case p.ReplID != h.goalID:
		return errors.New(addr + " is not known to follow the shard's master")
	case p.Offset < h.goal:
		return fmt.Errorf("%s is at least %d bytes behind its master", addr, h.goal-p.Offset)
	case behind && time.Since(stall.since) > silence: // it takes a minute to notice that itself, and would not hear of a switch
		return errors.New(addr + " gets nothing from its master")
	case masterUp && time.Since(h.migrated) < afterMigration:
		return errors.New(addr + " cannot tell which keys its master has migrated")
	}
	return nil
}

// followedAtPublish is the proof where the master has not been seen: a publish waits for all
// replicas that follow, so one that lost its link only afterwards has the version.
func followedAtPublish(p probe, version *dataset.Version) bool {
	seconds, err := strconv.ParseInt(p.Fields["master_link_down_since_seconds"], 10, 64)
	if err != nil || seconds < 0 { // it has its link, or never had one
		return p.LinkUp()
	}
	// The server counts whole seconds.
	return version == nil || time.Now().Unix()-seconds+1 >= version.Published/1000
}
