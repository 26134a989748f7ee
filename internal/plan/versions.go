package plan

import (
	"fmt"

	"shardload/internal/dataset"
	"shardload/internal/dataset/registry"
)

// Versions is how a dataset's versions share the servers. The zero value is a load in place.
type Versions struct {
	Copies         int   // at the peak: the new one, the current one, and those kept for rollback
	Held, Previous int64 // bytes in all published versions, and in those that are not current
	RetirePrevious bool
}

// VersionsOf is for a dataset that keeps so many earlier versions. s is nil if there is no target to ask.
func VersionsOf(s *registry.Snapshot, keep int, retirePrevious bool) Versions {
	v := Versions{Copies: 2 + keep, RetirePrevious: retirePrevious}
	if retirePrevious {
		v.Copies = 2
	}
	if s == nil {
		return v
	}
	if s.Current != nil {
		v.Held = s.Current.Bytes
	}
	for _, version := range s.Unwanted(0) {
		if version.State == dataset.Published {
			v.Held, v.Previous = v.Held+version.Bytes, v.Previous+version.Bytes
		}
	}
	return v
}

// Fit weighs what a load needs on a master, which has this share of each version, against its free memory.
// A problem stands in the way of this load, and a note in that of later ones.
func (v Versions) Fit(master string, need, free int64, share float64) (problem, note string) {
	previous, forVersions, peak := int64(float64(v.Previous)*share), free+int64(float64(v.Held)*share), int64(v.Copies)*need
	room, fix := free, "raise maxmemory, or add shards"
	if v.RetirePrevious {
		room += previous
	}
	switch {
	case need > room:
		if need <= free+previous {
			fix = "--retire-previous makes room, by giving up the way back until the new version is published"
		}
		problem = fmt.Sprintf("%s needs about %s and has %s free (%s)", master, size(need), size(max(room, 0)), fix)
	case v.Copies == 0 || peak <= forVersions:
	case 2*need <= forVersions:
		note = fmt.Sprintf("%s has room for this version, but not for the %d copies (%s) at which later loads peak: they will need --retire-previous",
			master, v.Copies, size(peak))
	default:
		note = fmt.Sprintf("%s has room for this version, but not for the next one beside it (%s)", master, fix)
	}
	return problem, note
}
