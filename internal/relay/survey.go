package relay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shardload/internal/dataset"
	"shardload/internal/fleet"
	"shardload/internal/route"
)

// A view is a version and the servers that hold it. It never changes.
type view struct {
	version *dataset.Version // nil only within Open
	router  route.Router
	shards  []shardView
	home    int   // the shard that names the current version
	latest  int64 // when the last switch that is known of was made
}

// isNew tells a version that has just been published from one that a rollback, or an old dump, brings back.
func (v *view) isNew(version *dataset.Version) bool { return version.Published > v.latest }

// A read goes to the first of these tiers that has a server.
const (
	healthyReplicas = iota
	theMaster
	standIns // replicas that have lost their master, but hold the version
	tierCount
)

type shardView struct {
	name      string
	tiers     [tierCount][]*link
	turn      *atomic.Uint64
	problem   error     // what to say if no tier has a server
	lostSince time.Time // zero if one has
	master    *link     // fit or not; nil without a connection
	standing  []probe   // of the stand-ins, while reads go to them
}

// pick gives the same link for the same number, for as long as the same servers are healthy.
func (s *shardView) pick(number uint64) (_ *link, tier int) {
	for tier, links := range s.tiers {
		for i := range links {
			if l := links[(number+uint64(i))%uint64(len(links))]; !l.shunned.Load() {
				return l, tier
			}
		}
	}
	return nil, 0
}

// The surveyor makes views, one at a time.
type surveyor struct {
	mu     sync.Mutex
	shards []*shardHealth
}

// survey asks every server that has a link, and replaces the view. A nil version keeps the present one.
func (r *Relay) survey(version *dataset.Version) {
	s := &r.surveyor
	s.mu.Lock()
	defer s.mu.Unlock()
	old := cmp.Or(r.view.Load(), new(view))
	version = cmp.Or(version, old.version)
	layout := r.fleet.Layout()
	v := &view{version: version, router: layout.Router, shards: make([]shardView, len(layout.Shards))}
	if version != nil {
		v.latest = max(old.latest, version.Published, version.Left)
	}
	if r.fleet.Kind() == fleet.Cluster {
		s.align(layout.Shards)
		v.home = v.router.Shard([]byte(dataset.PointerKey(r.opts.Dataset)))
	}
	for len(s.shards) < len(layout.Shards) {
		s.shards = append(s.shards, new(shardHealth))
	}
	var all sync.WaitGroup
	for i, shard := range layout.Shards {
		h := s.shards[i]
		if h.lineage.from == nil || version != old.version && (old.version == nil || old.isNew(version)) {
			h.lineage = newLineage()
		}
		all.Go(func() { v.shards[i] = r.surveyShard(h, shard, version, i == v.home) })
	}
	all.Wait()
	r.view.Store(v)
	r.dropUnwanted()
}

// align keeps what is known of a Cluster's shards with their servers, since a resharding changes their order.
func (s *surveyor) align(shards []fleet.Shard) {
	known := s.shards
	s.shards = nil
	for _, shard := range shards {
		h := new(shardHealth)
		if i := slices.IndexFunc(known, func(h *shardHealth) bool { return slices.Contains(h.members, shard.Master) }); i >= 0 {
			h = known[i]
			known = slices.Delete(known, i, i+1)
		}
		h.members = append([]string{shard.Master}, shard.Replicas...)
		s.shards = append(s.shards, h)
	}
}

func (r *Relay) surveyShard(h *shardHealth, shard fleet.Shard, version *dataset.Version, home bool) shardView {
	// The master comes first, so that a replica that keeps up is seen at or past its offset.
	master := r.probe(shard.Master)
	if r.fleet.Kind() == fleet.Standalone {
		shard.Replicas = h.replicasOf(shard, master)
	}
	if r.fleet.Kind() == fleet.Cluster && master.err == nil && master.link.migrating() {
		h.migrated = time.Now()
	}
	replicas := make([]probe, len(shard.Replicas))
	var all sync.WaitGroup
	for i, addr := range shard.Replicas {
		all.Go(func() {
			replicas[i] = r.probe(addr)
			// One that was healthy gets a moment to reach a new goal, or each switch would send reads to the master.
			for tries := 0; tries < 10 && h.justBehind(version, master, replicas[i]); tries++ {
				time.Sleep(leastRest)
				replicas[i] = r.probe(addr)
			}
		})
	}
	all.Wait()
	tiers, problems := h.judge(version, home, master, replicas)
	view := shardView{name: shard.Name, tiers: tiers, turn: &h.turn, master: master.link}
	for _, l := range slices.Concat(tiers[:]...) {
		l.shunned.Store(!l.alive())
	}
	if len(tiers[healthyReplicas])+len(tiers[theMaster]) == 0 {
		view.standing = slices.DeleteFunc(slices.Clone(replicas), func(p probe) bool { return !slices.Contains(tiers[standIns], p.link) })
	}
	if l, _ := view.pick(0); l != nil {
		h.lostSince = time.Time{}
	} else if h.lostSince.IsZero() {
		h.lostSince = time.Now()
	}
	view.lostSince = h.lostSince
	why := cmp.Or(strings.Join(problems, "; "), "its servers have stopped answering")
	view.problem = errors.New("shard " + shard.Name + " cannot be read: " + why)
	if version != nil && r.life.Err() == nil {
		r.tell(h, view, len(replicas), problems)
	}
	return view
}

// tell notes a change in where a shard's reads go.
func (r *Relay) tell(h *shardHealth, s shardView, replicas int, problems []string) {
	var state string
	switch l, tier := s.pick(0); {
	case l == nil:
		state = "cannot be read"
	case tier == healthyReplicas:
		state = fmt.Sprintf("is read from %d of %d replicas", len(s.tiers[tier]), replicas)
	case tier == theMaster:
		state = "is read from its master"
	default:
		state = "is read from replicas that have lost their master"
	}
	if state != h.told && (h.told != "" || len(problems) > 0) {
		r.opts.Notef("%s", strings.TrimSuffix("shard "+s.name+" "+state+": "+strings.Join(problems, "; "), ": "))
	}
	h.told = state
}
