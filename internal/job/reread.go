package job

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"shardload/internal/group"
	"shardload/internal/row"
	"shardload/internal/value"
)

// NewSpool makes the spool for a load's sources. Call it after Start.
func (l *Load) NewSpool() *group.Spool {
	opts := l.flags.Care.spoolOptions(l.flags.Joining())
	// If a file changed halfway through changes that apply only once, no rerun could finish them.
	if !l.Options.Once() {
		opts.Reread = l.Input.reread(l.sources)
	}
	spool := group.NewSpool(opts)
	l.Input.Options.Skim = spool.Skim()
	return spool
}

// reread is nil unless all sources are cheap to read again.
func (in *Input) reread(sources []row.Source) group.Reread {
	var before []os.FileInfo
	for _, source := range sources {
		info, err := os.Stat(source.Name)
		if err != nil || !source.IsPlainTSV(in.Options) || in.Options.Reshape != nil {
			return nil
		}
		before = append(before, info)
	}
	unchanged := func(from, to int) error {
		for i := from; i < to; i++ {
			now, err := os.Stat(sources[i].Name)
			if was := before[i]; err != nil || !os.SameFile(was, now) || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime()) {
				return fmt.Errorf("%s changed or was moved during the load, which reads it twice (run it again once the file stays as it is)", sources[i].Name)
			}
		}
		return nil
	}
	return func(ctx context.Context, emit func(*value.Batch) error) error {
		if err := unchanged(0, len(sources)); err != nil {
			return err
		}
		opts := in.Options
		opts.Skim = nil
		opts.OnReject, opts.Rejects, opts.Progress, opts.CheckKey = nil, nil, nil, in.checkKey // the first reading has told all
		at := 0
		totals, err := row.Read(ctx, sources, opts, func(batch *value.Batch) error {
			// Rows that were not in the first reading may be part of a key, so none may pass.
			from := at
			at += slices.IndexFunc(sources[at:], func(s row.Source) bool { return s.Name == batch.Source })
			if err := unchanged(from, at+1); err != nil {
				return err
			}
			return emit(batch)
		})
		if err == nil && totals != in.Totals {
			err = fmt.Errorf("the input changed during the load: it had %d rows, and now has %d", in.Totals.Rows, totals.Rows)
		}
		return cmp.Or(unchanged(at, len(sources)), err)
	}
}
