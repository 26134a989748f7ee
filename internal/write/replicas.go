package write

import (
	"fmt"
	"slices"
	"time"

	"shardload/internal/fleet"
)

// replicaGrace is how long a load waits for a replica that has gone. One that lost its link is back
// by then without a full resync, and one that was promoted is known as the new master.
const replicaGrace = 3 * time.Second

// onlineOffsets lists how far each online replica has acknowledged, furthest first.
func onlineOffsets(info fleet.Info) (offsets []int64) {
	for _, replica := range info.Replicas {
		if replica.Online {
			offsets = append(offsets, replica.Offset)
		}
	}
	slices.Sort(offsets)
	slices.Reverse(offsets)
	return offsets
}

// checkReplicas decides whether a master with that many replicas online may take writes.
func (l *lane) checkReplicas(online int) error {
	w, m := l.w, l.m
	if least := w.opts.MinReplicas; least != nil && online < *least {
		err := fmt.Errorf("%s has %d replicas online, and --min-replicas is %d", m.addr, online, *least)
		if !m.met {
			return fleet.Permanentf("%w", err)
		}
		return err
	}
	shard, _ := w.shardOf(m.addr)
	if !m.met && online == 0 && w.opts.MinReplicas == nil && w.fleet.Kind() == fleet.Sharded && len(shard.Replicas) > 0 {
		return fleet.Permanentf("shard %s lists replicas, but none is online at %s, so readers would not get this load "+
			"(start them, or give --min-replicas 0)", shard.Name, m.addr)
	}
	if online < m.expected {
		if m.missingSince.IsZero() {
			m.missingSince = time.Now()
		}
		if time.Since(m.missingSince) < min(replicaGrace, w.opts.RetryFor/2) {
			return replicaGone(m.addr)
		}
	}
	m.missingSince = time.Time{}
	return nil
}

func replicaGone(addr string) error { return fmt.Errorf("a replica of %s went offline", addr) }
