package write

import (
	"fmt"
	"slices"

	"shardload/internal/fleet"
	"shardload/internal/route"
)

// history is the proof that a shard's master must give to show that it holds our confirmed writes.
type history struct {
	wrote  bool   // something has been confirmed
	addr   string // where
	runID  string
	replID string // of the replication stream, by which another process can show that it holds the writes
	offset int64  // in that stream, at or after the last confirmed write; 0 if there was no stream
	alone  bool   // no replica confirmed them, and the first to attach may change replID
}

func (h *history) record(replID string, offset int64, replicas int) {
	h.wrote, h.replID, h.offset, h.alone = true, replID, offset, replicas == 0
}

// resume checks that the server behind info is a master that holds all that was confirmed.
func (h *history) resume(addr string, info fleet.Info) error {
	if info.Role != "master" {
		return fmt.Errorf("%s is a replica, not a master", addr)
	}
	inherited := info.ReplID == h.replID && info.Offset >= h.offset || info.ReplID2 == h.replID && info.Offset2 > h.offset
	switch same := info.RunID == h.runID; {
	case !h.wrote || h.runID == "":
	case same && (h.alone || h.offset == 0):
		if !inherited {
			h.offset = info.Offset // a new stream starts from all that the master holds
		}
	case inherited && h.offset > 0:
	case addr == h.addr && !same:
		return restarted(addr)
	case same:
		return fleet.Permanentf("%s has been a replica meanwhile, and may lack writes that it had confirmed (run the load again)", addr)
	default:
		return fleet.Permanentf("%s took over from %s, but may lack writes that were confirmed there (run the load again)", addr, h.addr)
	}
	h.addr, h.runID, h.replID = addr, info.RunID, info.ReplID
	return nil
}

func restarted(addr string) error {
	return fleet.Permanentf("%s restarted, and writes that it had confirmed may be gone (run the load again)", addr)
}

// bequeath passes the history of each master that has left the layout to the one that took its
// place, which must be examined before the load goes on. The caller holds w.mu.
func (w *Writer) bequeath(next *fleet.Layout) {
	for i, shard := range w.layout.Shards {
		old := w.masters[shard.Master]
		if old == nil || isMaster(next, shard.Master) {
			continue
		}
		delete(w.masters, shard.Master)
		addr, ok := w.successor(i, next)
		if !ok {
			continue
		}
		heir := w.master(addr)
		heir.history, heir.met, heir.occupied = old.history, old.met, old.occupied
		heir.awaited, heir.expected = old.awaited || old.history.wrote, old.expected-1
	}
}

// successor finds the master that stands in next where shard number i stood. A Cluster master whose
// slots all went to other masters has none: it was emptied by a reshard, and its keys went along.
func (w *Writer) successor(i int, next *fleet.Layout) (addr string, ok bool) {
	if w.fleet.Kind() != fleet.Cluster {
		return next.Shards[i].Master, true
	}
	for slot := range route.Slots {
		if w.layout.ShardOfSlot(slot) != i {
			continue
		}
		if addr := next.Shards[next.ShardOfSlot(slot)].Master; !isMaster(w.layout, addr) {
			return addr, true
		}
	}
	return "", false
}

func isMaster(layout *fleet.Layout, addr string) bool {
	return slices.ContainsFunc(layout.Shards, func(shard fleet.Shard) bool { return shard.Master == addr })
}
