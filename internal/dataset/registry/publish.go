package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shardload/internal/dataset"
	"shardload/internal/fleet"
)

// Demands are what Publish asks of a version, beyond being whole.
type Demands struct {
	Rows        *int64 // if nil, what Begin was told
	AllowShrink bool
	// Sealed, if set, is called once no task may enter. A load that publishes its own version releases its hold then.
	Sealed func()
}

// Switch is a move of the pointer. From is nil for the first, and is To if nothing had to move.
type Switch struct{ From, To *dataset.Version }

// Publish checks a version and makes it current. It fails if another switch comes first.
func (r *Registry) Publish(ctx context.Context, label string, demands Demands) (Switch, error) {
	s, err := r.Read(ctx)
	if err != nil {
		return Switch{}, err
	}
	v := s.versions[label]
	switch {
	case !v.Exists():
		return Switch{}, dataset.Missing(r.name, label)
	case v == s.Current:
		return Switch{v, v}, r.confirm(ctx)
	case s.Current != nil && s.Current.Serial > v.Serial:
		return Switch{}, refuse(v, fmt.Errorf(`a newer version, %s, is already published ("loader rollback" goes back)`, s.Current.Label))
	case v.State == dataset.Published: // it passed once, and was rolled back
		return r.advance(ctx, s, v, func(*Snapshot, *dataset.Version) error { return nil })
	}
	// Tasks are stopped only once the job is known to be complete without them.
	demands.Rows = cmp.Or(demands.Rows, v.ExpectRows)
	if _, err := r.checkReceipts(ctx, s, v, demands); err != nil {
		return Switch{}, refuse(v, err)
	}
	seal, err := r.hold(ctx, v, toPublish)
	if err == nil {
		defer seal.Release()
		if demands.Sealed != nil {
			demands.Sealed()
		}
		var size dataset.Size
		var entered int64
		if size, entered, err = r.inspect(seal.Context(), v, demands); err == nil {
			return r.advance(ctx, s, v, func(now *Snapshot, v *dataset.Version) error {
				if now.entered(v) != entered {
					return refuse(v, errors.New("a task wrote to it while it was being checked (publish it again)"))
				}
				v.State, v.Published, v.Size = dataset.Published, now.Now, size
				return nil
			})
		}
		if cause := context.Cause(seal.Context()); cause != nil {
			err = cause
		}
	}
	if errors.Is(err, errPublished) {
		return Switch{}, fmt.Errorf("another command published %v first", v)
	}
	return Switch{}, refuse(v, err)
}

func refuse(v *dataset.Version, why error) error {
	return fmt.Errorf("%v is not published: %w", v, why)
}

// inspect waits for the last tasks to stop, and checks what they all left. It also says when the last one entered.
func (r *Registry) inspect(ctx context.Context, v *dataset.Version, demands Demands) (size dataset.Size, entered int64, err error) {
	s, err := r.Read(ctx)
	for told := time.Now().Add(renewal); err == nil && s.Writers(v) > 0; s, err = r.Read(ctx) {
		if !told.IsZero() && time.Now().After(told) {
			r.opts.Notef("waiting up to %v for late attempts to stop", lease)
			told = time.Time{}
		}
		if err := fleet.Sleep(ctx, poll); err != nil {
			return size, 0, err
		}
	}
	if err != nil {
		return size, 0, err
	}
	if now := s.again(v); now != nil && now.State == dataset.Published {
		return size, 0, errPublished
	}
	tally, err := r.checkReceipts(ctx, s, v, demands)
	if err == nil {
		size, err = r.checkKeys(ctx, s, v, tally, demands)
	}
	if err == nil {
		err = r.awaitAllReplicas(ctx)
	}
	return size, s.entered(v), err
}

// advance switches to v, and leaves a way back.
func (r *Registry) advance(ctx context.Context, seen *Snapshot, v *dataset.Version, finish func(*Snapshot, *dataset.Version) error) (Switch, error) {
	return r.move(ctx, seen, v, func(s *Snapshot, v *dataset.Version) error {
		if s.Current != nil {
			s.History = slices.Insert(s.History, 0, s.Current.Label)
		}
		return finish(s, v)
	})
}

// Rollback switches to a version that was current before: the one with this label, or else the last.
func (r *Registry) Rollback(ctx context.Context, label string) (Switch, error) {
	s, err := r.Read(ctx)
	if err != nil {
		return Switch{}, err
	}
	if label == "" && len(s.History) == 0 {
		return Switch{}, fmt.Errorf("dataset %s has no earlier version to go back to", r.name)
	} else if label == "" {
		label = s.History[0]
	}
	switch v := s.versions[label]; {
	case !v.Exists():
		return Switch{}, dataset.Missing(r.name, label)
	case v.State != dataset.Published:
		return Switch{}, fmt.Errorf(`%v has never been current ("loader publish" checks it and switches to it)`, v)
	case v == s.Current:
		return Switch{v, v}, r.confirm(ctx)
	case s.RollbackSteps(v) == 0:
		return r.advance(ctx, s, v, func(*Snapshot, *dataset.Version) error { return nil })
	default:
		return r.move(ctx, s, v, func(s *Snapshot, v *dataset.Version) error {
			s.History = s.History[s.RollbackSteps(v):]
			return nil
		})
	}
}

// move points readers at target, provided that the pointer has not moved since seen.
func (r *Registry) move(ctx context.Context, seen *Snapshot, target *dataset.Version, edit func(*Snapshot, *dataset.Version) error) (moved Switch, err error) {
	err = r.update(ctx, func(s *Snapshot) (*change, error) {
		v := s.again(target)
		switch {
		case s.Switches != seen.Switches && s.Current != nil:
			return nil, fmt.Errorf("another command switched dataset %s to version %s first, so this one changed nothing", r.name, s.Current.Label)
		case !v.Exists():
			return nil, dataset.Missing(r.name, target.Label)
		}
		if err := edit(s, v); err != nil {
			return nil, err
		}
		if s.Current != nil {
			s.Current.Left = s.Now
		}
		s.History = slices.DeleteFunc(s.History, func(label string) bool { return label == v.Label })
		s.Switches++
		moved = Switch{s.Current, v}
		return &change{Pointer: v.Label, Closed: v.Label}, nil
	})
	return moved, err
}
