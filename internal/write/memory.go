package write

import (
	"math/bits"
	"time"

	"github.com/dustin/go-humanize"

	"shardload/internal/fleet"
)

// staleAfter is the age at which INFO no longer says what other writers have left.
const staleAfter = 4 * checkInterval

// fitsMemory reports whether the master surely has room for need more bytes. If not, a checkpoint
// will tell more. The error says that the load must stop.
//
// Every writer spends only its part of the room that it last saw, so together they cannot overshoot.
func (l *lane) fitsMemory(need int64) (bool, error) {
	info, c := &l.checks.info, &l.checks
	if !l.m.hasInfo || need == 0 { // removing needs no room
		return true, nil
	}
	if time.Since(c.answered) > staleAfter {
		return false, nil
	}
	room, guarded := info.Room()
	// A server that will not evict refuses a write by itself.
	if !guarded || info.MaxMemory > 0 && (!info.Evicts() || l.w.opts.AllowEviction) {
		return true, nil
	}
	writers := int64(l.m.writers)
	// The server doubles its key tables in one step, whenever that still fits.
	const tableGrowth = 32
	if unseen := c.memory - c.memorySeen; unseen > 0 {
		return unseen+need <= (room-tableGrowth*info.Keys())/(2*writers), nil
	}
	if need += (writers - 1) * min(need, 8*batchBytes); need <= room && !growthOverfills(*info, need, writers) {
		return true, nil
	}
	if info.MaxMemory == 0 {
		return false, fleet.Permanentf("%s uses %s of its machine's %s, and stopping now keeps it alive (add shards or memory, or load less)",
			l.m.addr, size(info.UsedMemory), size(info.SystemMemory))
	}
	return false, fleet.Permanentf("%s uses %s of its maxmemory of %s, and under %s more would evict other keys "+
		"(raise maxmemory, add shards, or give --allow-eviction)", l.m.addr, size(info.UsedMemory), size(info.MaxMemory), info.Policy)
}

// growthOverfills reports whether the next requests could double the table of keys, or that and the
// table of TTLs, when this just fits and so leaves too little for the rest of them.
func growthOverfills(info fleet.Info, need, writers int64) bool {
	keys := info.Keys()
	buckets := int64(1) << bits.Len64(uint64(max(keys, 1)-1))
	if keys+writers*mostBatchKeys <= buckets {
		return false
	}
	room, _ := info.Room()
	reserve := max(info.MaxMemory-info.Capacity(), 0)
	overfills := func(growth int64) bool { return room-need < growth && growth <= room+reserve }
	return overfills(16*buckets) || overfills(32*buckets)
}

func (l *lane) checkEvictions(info fleet.Info) error {
	evicted := info.EvictedKeys - l.m.evictions
	if evicted < 0 { // CONFIG RESETSTAT
		l.m.evictions, evicted = 0, info.EvictedKeys
	}
	if evicted == 0 || l.w.opts.AllowEviction {
		return nil
	}
	return fleet.Permanentf("%s evicted %d keys during the load, so data is missing (raise maxmemory, add shards, or give --allow-eviction)",
		l.m.addr, evicted)
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
