package job

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"shardload/internal/group"
	"shardload/internal/row"
	"shardload/internal/value"
)

// NewSpool makes the spool for a load's sources. Call it after Start.
func (l *Load) NewSpool() *group.Spool {
	opts := l.flags.Care.spoolOptions(l.flags.Joining())
	opts.Reread = l.Input.reread(l.sources)
	return group.NewSpool(opts)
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
	unchanged := func() error {
		for i, was := range before {
			now, err := os.Stat(sources[i].Name)
			if err != nil || !os.SameFile(was, now) || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime()) {
				return fmt.Errorf("%s changed during the load (run it again once the file is complete)", sources[i].Name)
			}
		}
		return nil
	}
	return func(ctx context.Context, emit func(*value.Batch) error) error {
		if err := unchanged(); err != nil {
			return err
		}
		opts := in.Options
		opts.OnReject, opts.Rejects, opts.Progress, opts.CheckKey = nil, nil, nil, in.checkKey // the first reading has told all
		_, err := row.Read(ctx, sources, opts, emit)
		return cmp.Or(unchanged(), err)
	}
}
