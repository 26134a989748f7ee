package roles

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"shardload/internal/fault"
	"shardload/internal/fleet"
)

// Move makes the server at url the shard's master. If that is one of its replicas, the two change places.
//
//	copy     the new server replicates the old one, which works on
//	switch   FAILOVER: the old one pauses writes until the new one has them all, demotes itself, and promotes it
//	rewrite  the file names the new one; writers that were refused meanwhile read it and go on
//	gather   the replicas follow the new one
//
// The servers carry out the switch by themselves, so it does not depend on this process.
func (s *Shard) Move(ctx context.Context, url string) error {
	to, err := s.introduce(url, s.listed.Master)
	if err != nil {
		return err
	}
	old := s.look(ctx, s.listed.Master)
	if old.err != nil {
		return fmt.Errorf(`%w (if the master is lost, use "loader promote")`, old.err)
	}
	if to == old.addr {
		if !old.isMaster() {
			return fmt.Errorf(`%s is listed as the master, but is a replica (use "loader promote")`, to)
		}
		if s.opts.Notef("%s is the master of shard %s already", to, s.listed.Name); s.opts.DryRun {
			return nil
		}
		return s.gather(ctx, to, s.listed.Replicas)
	}
	if !s.opts.DryRun {
		if old, err = s.settle(ctx, old.addr); err != nil {
			return err
		}
	}
	edit, target := fleet.Edit{old.addr: url}, s.look(ctx, to)
	replicas := s.listed.Replicas
	if slices.Contains(replicas, to) {
		edit[to], replicas = old.addr, append(without(replicas, to), old.addr)
	}
	switched := target.isMaster() && old.follows(target)
	if !switched {
		err = s.checkTarget(ctx, target, old)
	}
	if err = cmp.Or(err, edit.Check(s.opts.File)); err != nil {
		return err
	}
	if s.opts.DryRun {
		s.opts.Notef("%s can take over shard %s from %s; nothing was changed", to, s.listed.Name, old.addr)
		return nil
	}
	if !switched {
		if err := s.copyAndSwitch(ctx, old.addr, to); err != nil {
			return err
		}
	}
	// Writers are waiting for the file, so a signal does not stop this.
	if err := edit.Apply(s.opts.File); err != nil {
		return fmt.Errorf("%s is the master now, and loads wait until the file says so (run this again): %w", to, err)
	}
	s.remember(context.WithoutCancel(ctx), old.addr)
	s.remember(context.WithoutCancel(ctx), to)
	s.opts.Notef("%s is the master of shard %s, and %s says so; keep %s running until every host has the new file", to, s.listed.Name, s.opts.File, old.addr)
	return s.gather(ctx, to, replicas)
}

// MoveReplica lists the server at url in place of a replica, once it has caught up.
// from may be empty if the shard has one replica.
func (s *Shard) MoveReplica(ctx context.Context, from, url string) (err error) {
	replicas := s.listed.Replicas
	if from == "" && len(replicas) == 1 {
		from = replicas[0]
	} else if from, err = fleet.Address(from); err != nil {
		from = ""
	}
	to, err := s.introduce(url, cmp.Or(from, s.listed.Master))
	switch listed := slices.Contains(replicas, from); {
	case err != nil:
		return err
	case slices.Contains(replicas, to) && (from == to || from != "" && !listed):
		s.opts.Notef("%s is a replica of shard %s already", to, s.listed.Name)
		return nil
	case !listed:
		return fault.Usagef("--replica must name a replica of shard %s, which has %s", s.listed.Name, cmp.Or(strings.Join(replicas, " and "), "none"))
	case to == s.listed.Master || slices.Contains(replicas, to):
		return fault.Usagef("%s is in shard %s already", to, s.listed.Name)
	}
	master, edit := s.look(ctx, s.listed.Master), fleet.Edit{from: url}
	if err := cmp.Or(master.err, s.checkTarget(ctx, s.look(ctx, to), master), edit.Check(s.opts.File)); err != nil {
		return err
	}
	if s.opts.DryRun {
		s.opts.Notef("%s can take the place of %s; nothing was changed", to, from)
		return nil
	}
	if err := s.copy(ctx, master, to); err != nil {
		return err
	}
	s.remember(ctx, to)
	if err := edit.Apply(s.opts.File); err != nil {
		return err
	}
	s.opts.Notef("%s is a replica of shard %s, and %s says so; keep %s running until every host has the new file", to, s.listed.Name, s.opts.File, from)
	return nil
}

func (s *Shard) introduce(url, like string) (addr string, err error) {
	if addr, err = fleet.Address(url); err != nil {
		return "", fault.Usagef("--to %w", err)
	}
	s.servers.Introduce(url, like)
	return addr, nil
}

// checkTarget refuses a server that would lose something by becoming a copy of master, or could not be one.
func (s *Shard) checkTarget(ctx context.Context, target, master server) error {
	if !master.isMaster() {
		return fmt.Errorf(`%s is listed as the master, but replicates %s (if a move to that was cut short, run it again; else use "loader promote")`,
			master.addr, master.Upstream())
	}
	if target.err != nil {
		return target.err
	}
	for _, shard := range s.servers.Layout().Shards {
		for _, other := range s.lookAtAll(ctx, append([]string{shard.Master}, shard.Replicas...)) {
			if other.RunID == target.RunID && (other.addr != target.addr || shard.Name != s.listed.Name) {
				return fmt.Errorf("%s is in shard %s already, as %s", target.addr, shard.Name, other.addr)
			}
		}
	}
	// A switch that was called off at the last moment leaves a master that nobody has written to.
	calledOff := target.isMaster() && target.Offset2 == target.Offset+1 && (target.ReplID2 == master.ReplID || target.ReplID2 == master.ReplID2)
	switch needed := master.UsedMemory - master.NotCountedForEvict; {
	case target.Number("cluster_enabled") == 1 || strings.Contains(target.Fields["redis_mode"]+target.Fields["server_mode"], "sentinel"):
		return fmt.Errorf("%s is a Cluster node or a Sentinel, and a shard needs a plain server", target.addr)
	case target.MaxMemory > 0 && target.MaxMemory < needed:
		return fmt.Errorf("%s has a maxmemory of %s, and the shard takes %s", target.addr, humanize.IBytes(uint64(target.MaxMemory)), humanize.IBytes(uint64(needed)))
	case target.follows(master) || calledOff:
	case target.Keys() > 0 || target.Loading:
		return fmt.Errorf("%s holds data (%s keys), which the copy would wipe: name an empty server", target.addr, humanize.Comma(target.Keys()))
	case target.LinkUp() || len(target.Replicas) > 0:
		return fmt.Errorf("%s is a master or a replica of other servers: name one that is not in use", target.addr)
	}
	return nil
}

func (s *Shard) copy(ctx context.Context, master server, to string) error {
	s.opts.Notef("copying %s from %s to %s", humanize.IBytes(uint64(master.UsedMemory)), master.addr, to)
	err := s.point(ctx, to, master.addr)
	if err == nil {
		err = s.awaitSync(ctx, to, master.addr)
	}
	if err != nil {
		return fmt.Errorf("%w; the file is unchanged, and running this again goes on from here", err)
	}
	return nil
}
