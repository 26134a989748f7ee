package main

import (
	"cmp"
	"context"

	"shardload/internal/dataset/registry"
	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/job"
	"shardload/internal/report"
)

// night is what the commands on a dataset's versions work with.
type night struct {
	flags    *job.Flags
	servers  *fleet.Fleet
	registry *registry.Registry
	console  *report.Console
}

// withRegistry connects for the duration of work.
func withRegistry(ctx context.Context, flags *job.Flags, console *report.Console, work func(night) error) (err error) {
	_, badWrites := flags.WriteOptions()
	if err := cmp.Or(flags.Dataset.CheckNames(), badWrites); err != nil {
		return err
	}
	n := night{flags: flags, console: console}
	if n.servers, err = flags.Target.Open(ctx); err != nil {
		return err
	}
	defer n.servers.Close()
	if n.registry, err = flags.Registry(ctx, n.servers, console); err != nil {
		return err
	}
	return work(n)
}

// refuseDryRun keeps a command that has no dry run from doing the real thing.
func refuseDryRun(flags *job.Flags, command string) error {
	if flags.Writes.DryRun {
		return fault.Usagef(`%s has no --dry-run ("loader status" shows the versions and their receipts)`, command)
	}
	return nil
}

func noteSwitch(moved registry.Switch, console *report.Console) {
	switch moved.From {
	case moved.To:
		console.Notef("%v is current already", moved.To)
	case nil:
		console.Notef("%v is now current, with %s", moved.To, report.Count(moved.To.Keys, "key"))
	default:
		console.Notef("%v is now current, with %s, in place of version %s", moved.To, report.Count(moved.To.Keys, "key"), moved.From.Label)
	}
}
