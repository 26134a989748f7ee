package main

import (
	"context"

	"golang.org/x/sync/errgroup"

	"shardload/internal/claim"
	"shardload/internal/group"
	"shardload/internal/job"
	"shardload/internal/row"
	"shardload/internal/value"
)

// preparePlain checks that the job can be right on plain rows.
func (r *reducer) preparePlain(ctx context.Context) (reduce func() error, err error) {
	if err := r.flags.CheckPlainRows(); err != nil {
		return nil, err
	}
	if r.task.Streaming {
		if err := r.checkHadoopPlain(); err != nil {
			return nil, err
		}
	}
	byEngine, opts := r.task.Streaming || r.stdin.Part.InBand, &r.load.Input.Options
	opts.WholeLines, opts.Split = byEngine, byEngine
	if byEngine && r.load.Task.Count != 1 {
		opts.OnAbsent = r.shareLacks
	}
	switch {
	case r.task.Streaming && !r.task.IsMap:
		return func() error { return r.reduceShuffled(ctx) }, opts.Validate()
	case r.flags.NeedsWholeKeys() && !r.flags.Writes.DryRun:
		return func() error { return r.reduceClaiming(ctx) }, opts.Validate()
	}
	return func() error { return r.reducePlain(ctx, plainSteps{add: r.load.Add, addLast: r.load.Add}) }, opts.Validate()
}

// shareLacks leaves a member that may be misspelt to "loader publish", where there will be one.
// Otherwise nothing sees all tasks of plain rows, and this task's rows may just have nulls.
func (r *reducer) shareLacks(absent row.Absent) {
	if r.load.Input.Absent = absent; r.load.Version == nil || r.flags.Incremental() {
		r.console.CannotCheck("that any row of the job has a member " + absent.String() + ", which none of this task's has (the partitioner can)")
	}
}

// plainSteps are what differs between the ways in which plain rows come.
type plainSteps struct {
	inspect func(*value.Batch) error // before any of the batch is written; may be nil
	add     group.Sink
	addLast group.Sink // takes the key in which the input ended
}

// reducePlain writes rows in which each key's are adjacent, and proves that they were.
func (r *reducer) reducePlain(ctx context.Context, steps plainSteps) error {
	guard := group.NewGuard(job.StdinName, r.flags.Care.TempDir)
	defer guard.Close()
	sink, guarded := steps.add, r.flags.NeedsWholeKeys()
	joiner := group.NewJoiner(r.flags.Joining(), func(v value.Value) error {
		if guarded {
			if err := guard.Add(v); err != nil {
				return err
			}
		}
		return sink(v)
	})
	err := r.load.Input.Read(ctx, []row.Source{row.Stream(job.StdinName, r.stdin.Reader)}, func(batch *value.Batch) error {
		if steps.inspect != nil {
			if err := steps.inspect(batch); err != nil {
				return err
			}
		}
		return joiner.AddBatch(batch)
	})
	if err != nil {
		return err
	}
	sink = steps.addLast
	if err := joiner.Flush(); err != nil {
		return err
	}
	// The proof runs while the servers finish.
	var proof errgroup.Group
	proof.Go(func() error { return guard.Finish(ctx) })
	err = r.load.Flush()
	if ungrouped := proof.Wait(); err == nil {
		return ungrouped
	}
	return err
}

// reduceClaiming also watches for other reducers that have rows of the same keys.
func (r *reducer) reduceClaiming(ctx context.Context) error {
	claims := claim.NewKeys(ctx, r.load.Fleet, claim.KeyOptions{
		Type: r.flags.Joining().Type, Part: r.load.Task.Index, Parts: r.load.Task.Count, OnUnchecked: r.console.CannotCheck,
	})
	err := r.reducePlain(ctx, plainSteps{
		add: func(v value.Value) error {
			if err := claims.Add(v); err != nil {
				return err
			}
			return r.load.Add(v)
		},
		addLast: func(v value.Value) error {
			if err := claims.Last(ctx, v); err != nil {
				return err
			}
			return r.load.Add(v)
		},
	})
	claims.Close(ctx, err == nil)
	return err
}
