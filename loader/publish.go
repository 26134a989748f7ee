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

// publishFlags gives the commands that publish a version their copy of the shared flags.
type publishFlags struct {
	job.ReplaceFlags `kong:"-"`
}

// AfterApply is called by the parser.
func (p *publishFlags) AfterApply(flags *job.Flags) error {
	p.ReplaceFlags = flags.Replace
	return nil
}

type publishCommand struct{ publishFlags }

func (publishCommand) Help() string {
	return `It refuses, and readers stay where they are, unless every partition has a receipt, the servers hold
as many keys as the receipts say, and all replicas have them.

Example:

    loader publish --redis 127.0.0.1:7000 --dataset ctr --dataset-version "$V" --expect-rows 1500000000`
}

func (c *publishCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	label := flags.Dataset.Version
	if label == "" || label == dataset.CurrentLabel {
		return fault.Usagef(`name the version to publish with --dataset-version, as "loader begin" printed it`)
	}
	if err := refuseDryRun(flags, "publish"); err != nil {
		return err
	}
	return withRegistry(ctx, flags, console, func(n night) error {
		moved, err := n.registry.Publish(ctx, label, registry.Demands{Rows: flags.Dataset.ExpectRows, AllowShrink: c.AllowShrink})
		if err != nil {
			return err
		}
		return c.afterSwitch(ctx, n.registry, moved, console)
	})
}

func (p publishFlags) afterSwitch(ctx context.Context, r *registry.Registry, moved registry.Switch, console *report.Console) error {
	noteSwitch(moved, console)
	if err := r.Retire(ctx, int(p.Keep), p.Grace.Duration); err != nil {
		return fmt.Errorf(`%v is published, but old versions remain ("loader retire" goes on): %w`, moved.To, err)
	}
	return nil
}
