package main

import (
	"context"
	"fmt"

	"shardload/internal/dataset"
	"shardload/internal/dataset/registry"
	"shardload/internal/fault"
	"shardload/internal/job"
	"shardload/internal/report"
)

type publishCommand struct{}

func (publishCommand) Help() string {
	return `It refuses, and readers stay where they are, unless every partition has a receipt, the servers hold
as many keys as the receipts say, and all replicas have them.

Example:

    loader publish --redis 127.0.0.1:7000 --dataset ctr --dataset-version "$V" --expect-rows 1500000000`
}

func (publishCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	label := flags.Dataset.Version
	if label == "" || label == dataset.CurrentLabel {
		return fault.Usagef(`name the version to publish with --dataset-version, as "loader begin" printed it`)
	}
	if err := refuseDryRun(flags, "publish"); err != nil {
		return err
	}
	return withRegistry(ctx, flags, console, func(n night) error {
		moved, err := n.registry.Publish(ctx, label, registry.Demands{Rows: flags.Dataset.ExpectRows, AllowShrink: flags.Replace.AllowShrink})
		if err != nil {
			return err
		}
		return afterSwitch(ctx, flags.Replace, n.registry, moved, console)
	})
}

func afterSwitch(ctx context.Context, old job.ReplaceFlags, r *registry.Registry, moved registry.Switch, console *report.Console) error {
	noteSwitch(moved, console)
	if err := r.Retire(ctx, int(old.Keep), old.Grace.Duration); err != nil {
		return fmt.Errorf(`%v is published, but old versions remain ("loader retire" goes on): %w`, moved.To, err)
	}
	return nil
}
