package main

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"shardload/internal/group"
	"shardload/internal/job"
	"shardload/internal/row"
	"shardload/internal/value"
)

// preparePlain checks that the job can be right on plain rows.
func (r *reducer) preparePlain(ctx context.Context) (reduce func() error, err error) {
	r.load.Input.Options.WholeLines = r.task.Streaming || r.stdin.Part.InBand
	return func() error { return reducePlain(ctx, r.load, r.flags, r.stdin.Reader) }, nil
}

// reducePlain writes rows in which each key's are adjacent, and proves that they were.
func reducePlain(ctx context.Context, load *job.Load, flags *job.Flags, in io.Reader) error {
	if err := flags.CheckPlainRows(); err != nil {
		return err
	}
	guard := group.NewGuard(job.StdinName, flags.Care.TempDir)
	defer guard.Close()
	sink := load.Add
	if flags.NeedsWholeKeys() {
		sink = func(v value.Value) error {
			if err := guard.Add(v); err != nil {
				return err
			}
			return load.Add(v)
		}
	}
	joiner := group.NewJoiner(flags.Joining(), sink)
	if err := load.Input.Read(ctx, []row.Source{row.Stream(job.StdinName, in)}, joiner.AddBatch); err != nil {
		return err
	}
	if err := joiner.Flush(); err != nil {
		return err
	}
	// The proof runs while the servers finish.
	var proof errgroup.Group
	proof.Go(func() error { return guard.Finish(ctx) })
	err := load.Flush()
	if ungrouped := proof.Wait(); err == nil {
		return ungrouped
	}
	return err
}
