package main

import (
	"context"

	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/roles"
)

type promoteCommand struct{ shardFlag }

func (promoteCommand) Help() string {
	return `The other replicas follow the new master, and the file is rewritten. It refuses while the master may be alive.
--dry-run only says which server it would be.

Example:

    loader promote --shards fleet.toml --shard s3`
}

func (c *promoteCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	return c.withShard(ctx, flags, console, func(shard *roles.Shard) error { return shard.Promote(ctx) })
}
