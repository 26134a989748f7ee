package main

import (
	"context"

	"shardload/internal/dataset"
	"shardload/internal/fault"
	"shardload/internal/job"
	"shardload/internal/report"
)

type rollbackCommand struct{}

func (rollbackCommand) Help() string {
	return `It removes nothing, so "loader publish" can undo it. Each run goes one step further back.
With --dataset-version it goes to that version, and is harmless to run again.

Example:

    loader rollback --redis 127.0.0.1:7000 --dataset ctr`
}

func (*rollbackCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	if err := refuseDryRun(flags, "rollback"); err != nil {
		return err
	}
	if flags.Dataset.Version == dataset.CurrentLabel {
		return fault.Usagef("rollback leaves the current version: give the label to go back to, or no --dataset-version")
	}
	return withRegistry(ctx, flags, console, func(n night) error {
		moved, err := n.registry.Rollback(ctx, flags.Dataset.Version)
		if err == nil {
			noteSwitch(moved, console)
		}
		return err
	})
}
