package registry

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"shardload/internal/dataset"
	"shardload/internal/fleet"
	"shardload/internal/scan"
)

const (
	// A job holds nothing while it maps or waits in a queue, so its version is kept this long after
	// its last sign of life: more than a job takes, and less than the time to the next night's.
	jobPatience = 18 * time.Hour
	// A task whose hold lapsed may be frozen, not dead. For this long its version is swept again.
	strayPatience = 24 * time.Hour
)

// KeepAll makes Retire remove only what was never published.
const KeepAll = math.MaxInt

// Awaited reports whether v is unpublished, and a job may still come to load or publish it.
func (s *Snapshot) Awaited(v *dataset.Version) bool {
	if v.State != dataset.Loading || s.Current != nil && s.Current.Serial > v.Serial {
		return false
	}
	if !v.Job {
		return s.entered(v) == 0 && s.Now < v.Begun+lease.Milliseconds()
	}
	return s.Now < max(v.Begun, number(s.fields["seen:"+v.Label]))+jobPatience.Milliseconds()
}

// unwanted reports whether v is neither current, nor awaited, nor among the first keep of the others
// that were current. Those that a rollback leads to rank before those that were rolled back.
func (s *Snapshot) unwanted(v *dataset.Version, keep int) bool {
	if v.State != dataset.Published {
		return !s.Awaited(v)
	}
	earlier := slices.DeleteFunc(s.Versions(), func(v *dataset.Version) bool { return v.State != dataset.Published || v == s.Current })
	slices.SortStableFunc(earlier, func(a, b *dataset.Version) int {
		return cmp.Or(cmp.Compare(cmp.Or(s.RollbackSteps(a), math.MaxInt), cmp.Or(s.RollbackSteps(b), math.MaxInt)), cmp.Compare(b.Left, a.Left))
	})
	return slices.Index(earlier, v) >= keep
}

func (s *Snapshot) busy(v *dataset.Version) bool {
	return s.holders(v, toLoad, toChange, toPublish) > 0
}

// Unwanted lists what Retire would remove now.
func (s *Snapshot) Unwanted(keep int) []*dataset.Version {
	return slices.DeleteFunc(s.Versions(), func(v *dataset.Version) bool { return !s.unwanted(v, keep) || s.busy(v) })
}

// Retire removes every version but the current one, keep earlier ones, and those that a load holds
// or a job is awaited for. A version stays until it has not been current for the grace time.
func (r *Registry) Retire(ctx context.Context, keep int, grace time.Duration) error {
	return r.retire(ctx, grace, func(s *Snapshot, v *dataset.Version) bool { return s.unwanted(v, keep) })
}

// RetireOne removes one version, even if it is kept or awaited, unless it is current or a load holds it.
func (r *Registry) RetireOne(ctx context.Context, label string, grace time.Duration) error {
	return r.retireOne(ctx, label, grace, true)
}

func (r *Registry) retireOne(ctx context.Context, label string, grace time.Duration, evenPublished bool) error {
	err := r.retire(ctx, grace, func(s *Snapshot, v *dataset.Version) bool {
		return v.Label == label && v != s.Current && (evenPublished || v.State != dataset.Published)
	})
	if err != nil {
		return err
	}
	s, err := r.Read(ctx)
	if err != nil {
		return err
	}
	switch v := s.versions[label]; {
	case !v.Exists():
		return nil
	case v == s.Current:
		return fmt.Errorf("%v is current (publish another, or roll back, first)", v)
	default:
		return fmt.Errorf("%v is in use by a running load (stop that first)", v)
	}
}

func (r *Registry) retire(ctx context.Context, grace time.Duration, chosen func(*Snapshot, *dataset.Version) bool) error {
	_, err := r.settle(ctx, func(s *Snapshot, label string) bool { return s.versions[label] != nil && chosen(s, s.versions[label]) })
	if err != nil {
		return err
	}
	for {
		var going []*dataset.Version
		var wait time.Duration
		err := r.update(ctx, func(s *Snapshot) (c *change, _ error) {
			going, wait = slices.DeleteFunc(s.Versions(), func(v *dataset.Version) bool { return !chosen(s, v) || s.busy(v) }), 0
			for _, v := range going {
				if v.State == dataset.Published {
					wait = max(wait, grace-time.Duration(s.Now-v.Left)*time.Millisecond)
				}
			}
			for _, v := range going {
				if wait == 0 && v.Exists() {
					v.State, c = dataset.Retiring, &change{}
					s.History = slices.DeleteFunc(s.History, func(label string) bool { return label == v.Label })
				}
			}
			return c, nil
		})
		if err != nil {
			return err
		}
		if wait == 0 {
			return r.sweepAll(ctx, going)
		}
		r.opts.Notef("waiting %v for readers to leave the old version (--grace)", wait.Round(100*time.Millisecond))
		if err := fleet.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func (r *Registry) sweepAll(ctx context.Context, versions []*dataset.Version) error {
	for _, v := range slices.Backward(versions) {
		if err := r.sweep(ctx, v); err != nil {
			// Another command may have finished the job.
			if s, readErr := r.Read(ctx); readErr != nil || s.again(v) != nil {
				return fmt.Errorf("retiring %v: %w", v, err)
			}
		}
	}
	return nil
}

// sweep removes the keys of a version that is retiring, and then its record.
func (r *Registry) sweep(ctx context.Context, v *dataset.Version) error {
	hold, err := r.hold(ctx, v, toRetire)
	if err != nil {
		return err
	}
	removed, err := scan.Delete(hold.Context(), r.fleet, r.keysOf(v), scan.Pace{MaxRate: r.opts.MaxRate})
	hold.Release()
	if err != nil {
		return err
	}
	if removed > 0 || v.State == dataset.Retiring {
		r.opts.Notef("retired %v; keys removed: %s", v, humanize.Comma(removed))
	}
	return r.update(ctx, func(s *Snapshot) (*change, error) {
		v := s.again(v)
		if v == nil || s.holders(v, toRetire) > 0 {
			return nil, nil
		}
		c := &change{Closed: v.Label}
		v.State = dataset.Retired
		if !slices.ContainsFunc(s.heldUntil(v, toLoad, toChange), func(until int64) bool { return until+strayPatience.Milliseconds() > s.Now }) {
			c.forget(s, v)
		}
		return c, nil
	})
}

// SweepStrays is for a task that has failed: if its version was retired while it was frozen or
// cut off, it removes what the task wrote since.
func (r *Registry) SweepStrays(ctx context.Context, written *dataset.Version) error {
	var going []*dataset.Version
	err := r.update(ctx, func(s *Snapshot) (*change, error) {
		v := s.versions[written.Label]
		if going = nil; v.Exists() {
			return nil, nil
		} else if v == nil {
			v = new(*written)
			s.versions[v.Label] = v
		}
		v.State, going = dataset.Retiring, []*dataset.Version{v}
		return &change{}, nil
	})
	return cmp.Or(err, r.sweepAll(ctx, going))
}
