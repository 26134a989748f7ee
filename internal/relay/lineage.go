package relay

import (
	"errors"
	"strings"

	"shardload/internal/dataset"
)

var errLacks = errors.New("lacks the shard's keys: it restarted empty or from an old dump, or copied a master that did" +
	" (promote a replica that has them, or publish a new version)")

// A lineage tells the servers that hold a version from those that have gone back to a time before it:
// by starting again empty or from an old dump, or by copying a master that did.
//
// Servers with one replication ID have one history, so the verdict is on that stream. A new stream
// holds the version if it branched off one that did, late enough:
//
//	A ───── dump ───── publish ───── goal ───── failover
//	          └─ B: second_repl_offset <= goal     └─ C: second_repl_offset > goal
type lineage struct {
	from map[string]int64    // the streams that hold the version, and from which offset that is sure
	lost map[string]bool     // the streams that were seen without it
	last map[string]sighting // by address
	keys int64               // on the master, when it last held the version
}

type sighting struct {
	runID  string
	lacked bool
}

func newLineage() lineage {
	return lineage{from: map[string]int64{}, lost: map[string]bool{}, last: map[string]sighting{}}
}

// trace gives a verdict on each server that tells its history. The master is the first, and look
// searches it for the version, which is the last resort. proven is by run ID.
func (g *lineage) trace(all []probe, proven map[string]bool, look func(probe) bool) {
	first := len(g.from) == 0 // there is nothing to compare with
	for i, p := range all {
		if _, known := g.from[p.ReplID]; known || !p.settled() {
			continue
		}
		leads := i == 0 && p.Role == "master"
		judged := g.last[p.link.addr] == sighting{p.RunID, true} // and what it has gained since may be part of a load
		if first && p.Keys() > 0 || g.descends(p, leads, proven[p.RunID]) || leads && !first && !judged && look(p) {
			g.from[p.ReplID] = p.Offset
		} else if !p.link.alive() { // a look that was cut short is no verdict
			all[i].err = p.link.fail(nil)
		}
	}
	for i, p := range all {
		if !p.settled() {
			continue
		}
		_, holds := g.from[p.ReplID]
		lacks := !holds && len(g.from) > 0 // a shard may well have no keys at all
		p.link.lacks.Store(lacks)
		if g.last[p.link.addr] = (sighting{p.RunID, lacks}); lacks {
			g.lost[p.ReplID] = true
			delete(proven, p.RunID)
		} else if i == 0 {
			g.keys = p.Keys()
		}
	}
}

// raise moves a stream's offset up to that of its master, for a version that a rollback has made current.
func (g *lineage) raise(master probe) {
	if _, holds := g.from[master.ReplID]; holds {
		g.from[master.ReplID] = master.Offset
	}
}

// descends reports whether the history of a server on a new stream shows that it holds the version.
func (g *lineage) descends(p probe, leads, proven bool) bool {
	goal, branched := g.from[p.ReplID2]
	last, met := g.last[p.link.addr]
	switch {
	case branched && p.Offset2 > goal:
		return true
	case p.Keys() == 0, !branched && g.lost[p.ReplID2]:
		return false
	case proven: // A master's ID changes when it gains or drops its backlog. A full copy wipes the second ID.
		return p.Role == "master" || p.Offset2 > 0
	case !met: // the user has put it in the shard
		return leads && !branched
	}
	// An AOF has the data, though not the history.
	return last.runID != p.RunID && !last.lacked && !p.LinkUp() && p.Number("aof_enabled") == 1
}

// shows looks for the version on a master whose history proves nothing, as after any restart of
// Redis 6.2 or of a master without replicas. Its dump may well be fresh.
func (g *lineage) shows(p probe, version *dataset.Version, home bool) bool {
	if version == nil {
		return false
	}
	if home {
		label, record, err := p.link.current(version.Dataset, version.Label)
		there, unreadable := dataset.Parse(version.Dataset, label, record)
		return err == nil && unreadable == nil && sameVersion(there, version)
	}
	// The count rules out a dump from the middle of the load, and the key one from before it.
	return p.Keys() == g.keys && p.link.hasKeyUnder(version.Space.KeyPrefix())
}

func sameVersion(a, b *dataset.Version) bool { return a.Label == b.Label && a.Begun == b.Begun }

// hasKeyUnder looks at a sample of the keys. A version's prefix has none of a pattern's signs.
func (l *link) hasKeyUnder(prefix string) bool {
	texts, err := l.ask([]string{"SCAN", "0", "MATCH", prefix + "*", "COUNT", "1000"})
	return err == nil && strings.Contains(texts[0], prefix)
}
