package main

import (
	"cmp"
	"context"
	"fmt"

	"shardload/internal/dataset"
	"shardload/internal/dataset/registry"
	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/job"
	"shardload/internal/keyspace"
	"shardload/internal/plan"
	"shardload/internal/report"
	"shardload/internal/route"
)

type beginCommand struct{}

func (beginCommand) Help() string {
	return `Give it the job's flags: it records --type, --layout, --prefix, --compress and --expect-rows.
The label is the next number, unless --dataset-version gives one.

Example:

    V=$(loader begin --redis 127.0.0.1:7000 --dataset ctr --type hash)`
}

func (beginCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	if err := cmp.Or(refuseDryRun(flags, "begin"), flags.CheckDataset()); err != nil {
		return err
	}
	if flags.Incremental() {
		return fault.Usagef("--mode %s changes the current version, and needs no begin", flags.Writes.Mode)
	}
	return withRegistry(ctx, flags, console, func(n night) error {
		shape, err := flags.JobShape(ctx, n.servers)
		if err != nil {
			return err
		}
		if label := flags.Dataset.Version; label != "" { // so that a failed run's keys do not count against the room
			if err := n.registry.Clear(ctx, label); err != nil {
				return err
			}
		}
		if err := n.prepare(ctx, shape, flags.Dataset.ExpectRows); err != nil {
			return err
		}
		v, err := n.registry.Begin(ctx, flags.Dataset.Version, dataset.Record{Shape: shape, Job: true, ExpectRows: flags.Dataset.ExpectRows})
		if err == nil {
			_, err = fmt.Fprintln(console.Out, v.Label)
		}
		return err
	})
}

// prepare removes what failed loads have left, and refuses a version that the masters have no room for.
// It gives up the way back only once that is known to be enough.
func (n night) prepare(ctx context.Context, shape keyspace.Shape, rows *int64) error {
	grace := n.flags.Replace.Grace.Duration
	if n.flags.Writes.TTL.Given || n.flags.Rows.TTLColumn != "" {
		n.console.Notef("keys with a TTL expire even while their version is current, so a missed load can lose them; old versions are retired without one")
	}
	if err := n.registry.Retire(ctx, registry.KeepAll, grace); err != nil {
		return err
	}
	s, err := n.registry.Read(ctx)
	if err != nil {
		return err
	}
	versions := plan.VersionsOf(s, int(n.flags.Replace.Keep), n.flags.Replace.RetirePrevious)
	if err := n.checkPeak(ctx, estimate(s.Current, shape, n.flags.Dataset.ExpectKeys, rows), versions); err != nil {
		return err
	}
	if n.flags.Replace.RetirePrevious {
		return n.registry.Retire(ctx, 0, grace)
	}
	return nil
}

// estimate is the memory that a new version will take, going by the current one, or 0 if that says nothing.
func estimate(current *dataset.Version, shape keyspace.Shape, keys int64, rows *int64) float64 {
	switch {
	case current == nil || current.Keys == 0 || current.Type != shape.Type || current.Layout != shape.Layout || current.Compress != shape.Compress:
		return 0
	case keys > 0:
		return float64(current.Bytes) * float64(keys) / float64(current.Keys)
	case rows != nil:
		return float64(current.Bytes) * float64(*rows) / float64(current.Rows)
	}
	return float64(current.Bytes)
}

// checkPeak compares each master's free memory with its share of one more copy.
func (n night) checkPeak(ctx context.Context, copyBytes float64, versions plan.Versions) error {
	shards, warned := n.servers.Layout().Shards, false
	for i := 0; copyBytes > 0 && i < len(shards); i++ {
		text, err := n.servers.Client(shards[i].Master).Info(ctx, "memory").Result()
		info := fleet.ParseInfo(text)
		room, known := info.Room()
		if err != nil || !known {
			n.console.CannotCheck("that " + shards[i].Master + " has room for another version")
			return nil
		}
		share := 1 / float64(len(shards))
		if n.servers.Kind() == fleet.Cluster {
			share = float64(shards[i].Slots) / route.Slots
		}
		switch problem, note := versions.Fit(shards[i].Master, int64(copyBytes*share), room, share); {
		case info.Evicts() && n.flags.Care.AllowEviction:
		case problem != "":
			return fmt.Errorf("the new version would not fit beside the others: %s", problem)
		case note != "" && !warned:
			warned = true
			n.console.Notef("%s", note)
		}
	}
	return nil
}
