package registry

import (
	"context"
	"fmt"
	"strconv"

	"shardload/internal/dataset"
	"shardload/internal/keyspace"
)

// Begin registers a version with the record's Shape, Job and ExpectRows. An empty label is the next
// number. A label that was begun and not published starts afresh: what was written under it goes,
// since the new run's input may lack some of those keys.
func (r *Registry) Begin(ctx context.Context, label string, record dataset.Record) (v *dataset.Version, err error) {
	if label != "" {
		if err := r.Clear(ctx, label); err != nil {
			return nil, err
		}
	}
	err = r.update(ctx, func(s *Snapshot) (c *change, err error) {
		v = &dataset.Version{Dataset: r.name, Label: label, Record: record}
		for v.Label == "" || label == "" && s.versions[v.Label] != nil {
			s.Number++
			v.Label = strconv.FormatInt(s.Number, 10)
		}
		c = &change{Closed: v.Label}
		if old := s.versions[v.Label]; old != nil {
			if !s.blank(old) {
				return nil, fmt.Errorf("%v is in use by another command", old)
			}
			c.forget(s, old)
		}
		s.Serial++
		v.Format, v.State, v.Serial, v.Begun = dataset.Format, dataset.Loading, s.Serial, s.Now
		s.versions[v.Label] = v
		v.Space, err = keyspace.New(r.name, v.Label, v.Shape)
		return c, err
	})
	return v, err
}

// blank reports whether v has no keys, and nobody is about to write or remove any.
func (s *Snapshot) blank(v *dataset.Version) bool {
	return v.State == dataset.Loading && s.entered(v) == 0 || v.State == dataset.Retired && s.holders(v, toRetire) == 0
}

// Clear makes a label fit to be begun, by retiring an unpublished version that has it.
func (r *Registry) Clear(ctx context.Context, label string) error {
	s, err := r.Read(ctx)
	if err != nil {
		return err
	}
	switch old := s.versions[label]; {
	case old == nil, old.State == dataset.Loading && s.blank(old):
		return nil
	case old.State == dataset.Published:
		return fmt.Errorf("%v %w", old, errPublished)
	}
	return r.retireOne(ctx, label, 0, false)
}

// Unbegin takes back a version that this process began and wrote nothing to. Release its hold first.
func (r *Registry) Unbegin(ctx context.Context, h *Hold) error {
	return r.update(ctx, func(s *Snapshot) (*change, error) {
		v := s.again(h.version)
		if v == nil || v.State != dataset.Loading || s.entered(v) != h.entered {
			return nil, nil
		}
		if v.Label == strconv.FormatInt(s.Number, 10) {
			s.Number--
		}
		c := &change{Closed: v.Label}
		c.forget(s, v)
		return c, nil
	})
}
