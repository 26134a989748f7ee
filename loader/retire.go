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

type retireCommand struct{}

func (retireCommand) Help() string {
	return `The current version stays, as do --keep earlier ones, and those that a job is loading or has yet to publish.
With --dataset-version it removes that version alone, unless it is current or a load is writing to it.
--max-rate slows it down, and --dry-run only lists the versions.

Examples:

    loader retire --redis 127.0.0.1:7000 --dataset ctr --keep 0
    loader retire --redis 127.0.0.1:7000 --dataset ctr --dataset-version 2027-01-02`
}

func (retireCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	label, keep, grace := flags.Dataset.Version, int(flags.Replace.Keep), flags.Replace.Grace.Duration
	if label == dataset.CurrentLabel {
		return fault.Usagef("the current version cannot be retired (publish another, or roll back, first)")
	}
	return withRegistry(ctx, flags, console, func(n night) error {
		s, err := n.registry.Read(ctx)
		switch {
		case err != nil:
			return err
		case label != "" && s.Version(label) == nil:
			console.Notef("dataset %s has no version %s", flags.Dataset.Name, label)
			return nil
		case flags.Writes.DryRun:
			return previewRetiring(s, label, keep, console)
		case label != "":
			return n.registry.RetireOne(ctx, label, grace)
		}
		if err := n.registry.Retire(ctx, keep, grace); err != nil {
			return err
		}
		if s, err = n.registry.Read(ctx); err != nil {
			return err
		}
		for _, v := range s.Versions() {
			if s.Writers(v) > 0 && v != s.Current {
				console.Notef("%v stays, since a load is writing to it", v)
			} else if s.Awaited(v) {
				console.Notef("%v stays, since its job may yet publish it (--dataset-version %s retires it)", v, v.Label)
			}
		}
		return nil
	})
}

func previewRetiring(s *registry.Snapshot, label string, keep int, console *report.Console) error {
	going := s.Unwanted(keep)
	if v := s.Version(label); v != nil {
		if going = nil; v != s.Current && s.Writers(v) == 0 {
			going = append(going, v)
		}
	}
	for _, v := range going {
		if _, err := fmt.Fprintf(console.Out, "would retire %v\n", v); err != nil {
			return err
		}
	}
	return nil
}
