package main

import (
	"context"

	"shardload/internal/fault"
	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/trim"
)

type trimCommand struct{}

func (trimCommand) Help() string {
	return `Applies --max-len and --min-score to keys that get no new rows. Keys of other types are left alone.
For lists, give the --push that they were loaded with.

Examples:

    loader trim --redis 127.0.0.1:7000 --prefix chat: --type zset --min-score 1798761600000
    loader trim --redis 127.0.0.1:7000 --prefix feed: --type list --push head --max-len 200 --dry-run`
}

func (trimCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	opts, err := flags.WriteOptions()
	switch {
	case err != nil:
		return err
	case flags.Dataset.Name != "":
		return fault.Usagef("trim takes no --dataset: give the version's own prefix, as in --prefix %s@VERSION:", flags.Dataset.Name)
	case flags.Rows.Prefix == "":
		return fault.Usagef("trim needs a --prefix that is not empty")
	case !opts.Bounds.Any():
		return fault.Usagef("trim needs --max-len or --min-score")
	}
	servers, err := flags.Target.Open(ctx)
	if err != nil {
		return err
	}
	defer servers.Close()
	opts.OnUnchecked = console.CannotCheck
	totals, err := trim.Run(ctx, servers, scanOptions(flags, flags.Rows.Prefix), opts, flags.Writes.DryRun)
	if err != nil {
		return err
	}
	verb := map[bool]string{false: "dropped", true: "would drop"}[flags.Writes.DryRun]
	console.Notef("%s %s from %s, of %s under %s", verb, report.Count(totals.Entries, "entry"), report.Count(totals.Keys, "key"),
		report.Count(totals.Scanned, opts.Type.String()), fault.Quote(flags.Rows.Prefix))
	return nil
}
