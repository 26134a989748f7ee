package roles

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"shardload/internal/fleet"
)

// Promote gives a shard that has no master its most advanced server as one. A former master that
// answers becomes a replica, and one that does not is dropped from the file.
func (s *Shard) Promote(ctx context.Context) error {
	all := s.lookAtAll(ctx, append([]string{s.listed.Master}, s.listed.Replicas...))
	old := all[0]
	alive := slices.DeleteFunc(slices.Clone(all), func(r server) bool { return r.err != nil })
	// A master that came back empty is as lost as one that did not.
	emptied := old.Keys() == 0 && slices.ContainsFunc(alive, func(r server) bool { return r.Keys() > 0 && r.ReplID != old.ReplID })
	if old.isMaster() && !emptied {
		return s.gatherStrays(ctx, old, alive[1:])
	}
	if err := cmp.Or(ctx.Err(), s.checkLost(old, alive)); err != nil {
		return err
	}
	best := slices.MaxFunc(alive, compareProgress)
	edit, replicas := fleet.Edit{}, without(s.listed.Replicas, best.addr)
	if old.err != nil {
		edit = fleet.Edit{old.addr: best.addr, best.addr: ""}
	} else if best.addr != old.addr {
		edit, replicas = fleet.Edit{old.addr: best.addr, best.addr: old.addr}, append(replicas, old.addr)
	}
	if len(edit) > 0 {
		if err := edit.Check(s.opts.File); err != nil {
			return err
		}
	}
	if s.opts.DryRun {
		s.opts.Notef("%s would become the master of shard %s; nothing was changed", best.addr, s.listed.Name)
		return nil
	}
	if err := s.do(ctx, best.addr, "REPLICAOF", "NO", "ONE"); err != nil {
		return err
	}
	if old.err == nil && best.addr != old.addr {
		if err := s.point(ctx, old.addr, best.addr); err != nil {
			return err
		}
	}
	if s.remember(ctx, best.addr); len(edit) > 0 {
		if err := edit.Apply(s.opts.File); err != nil {
			return err
		}
	}
	if s.opts.Notef("%s is the master of shard %s, with %d keys, and %s says so", best.addr, s.listed.Name, best.Keys(), s.opts.File); old.err != nil {
		s.opts.Notef("do not let %s come back as a master: hosts with the old file would write to it", old.addr)
	}
	return s.gather(ctx, best.addr, replicas)
}

// checkLost refuses while the shard may still have a master, or a better candidate.
func (s *Shard) checkLost(old server, alive []server) error {
	switch {
	case old.refuses:
		return fmt.Errorf("the master is not lost: %w", old.err)
	case len(alive) == 0:
		return fmt.Errorf("no server of shard %s answers (start its replicas first): %w", s.listed.Name, old.err)
	}
	for _, r := range alive {
		inside := slices.ContainsFunc(alive, func(m server) bool { return r.Upstream() == m.addr || m.isMaster() && r.follows(m) })
		switch {
		case r.Loading:
			return fmt.Errorf("%s is still loading its data: run this again when it has finished", r.addr)
		case r.LinkUp() && !inside && r.Upstream() == old.addr:
			return fmt.Errorf("%s still has its link to %s, so that may be alive and taking writes (stop it, or wait for repl-timeout)", r.addr, old.addr)
		case r.LinkUp() && !inside:
			return fmt.Errorf(`%s replicates %s, which is alive (if a move to that was cut short, run "loader move" again)`, r.addr, r.Upstream())
		}
	}
	return nil
}

// compareProgress orders servers by how much of the shard they hold. After a restart from
// an AOF a server no longer knows its offset, and then only the number of keys is left to go by.
func compareProgress(a, b server) int {
	rank := func(s server) []int64 {
		var leads, master int64
		if s.isMaster() {
			master, leads = 1, min(s.Keys(), int64(len(s.Replicas)), 1) // promoted by a run that was cut short
		}
		offset := max(s.Offset, s.Number("slave_repl_offset"), 1)
		return []int64{leads, min(s.Keys(), 1), s.recency(), offset, s.Keys(), master}
	}
	return slices.Compare(rank(a), rank(b))
}

// recency is 0 for a server with no AOF that has not replicated since it started. What it holds, and
// its offset, come from a dump that some earlier full sync left behind.
func (s server) recency() int64 {
	down := s.Number("master_link_down_since_seconds")
	if !s.isMaster() && !s.LinkUp() && s.Number("aof_enabled") == 0 && (down < 0 || down > s.Number("uptime_in_seconds")) {
		return 0
	}
	return 1
}

// gatherStrays is all there is to do where the master is alive.
func (s *Shard) gatherStrays(ctx context.Context, master server, replicas []server) error {
	var strays []string
	for _, r := range replicas {
		if r.isMaster() && r.Keys() > 0 {
			return fmt.Errorf("%s and %s are both masters: stop the one whose data is wrong, and run this again", master.addr, r.addr)
		}
		if r.Upstream() != master.addr && !r.LinkUp() || r.LinkUp() && slices.ContainsFunc(replicas, func(via server) bool { return r.Upstream() == via.addr }) {
			strays = append(strays, r.addr)
		}
	}
	if len(strays) == 0 {
		return fmt.Errorf(`%s is alive and the master of shard %s, so there is nothing to promote ("loader move" hands a shard over)`, master.addr, s.listed.Name)
	}
	if s.opts.Notef("%s is the master of shard %s already, but %v did not follow it", master.addr, s.listed.Name, strays); s.opts.DryRun {
		return nil
	}
	return s.gather(ctx, master.addr, strays)
}
