package main

import (
	"context"
	"strings"

	"github.com/alecthomas/kong"

	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/roles"
)

type moveCommand struct {
	shardFlag
	To      string      `required:"" placeholder:"ADDR" help:"An empty server, or a replica of the shard. It is logged in to like the one it replaces, unless this is a URL that says otherwise."`
	Replica replicaFlag `placeholder:"ADDR" help:"Move this replica, not the master. The address may be left out if there is only one."`
}

func (moveCommand) Help() string {
	return `The new server copies the old one, writes pause for a moment, and the file is rewritten.
The old server stays a replica. If the move is cut short, run it again. --dry-run only checks.

Examples:

    loader move --shards fleet.toml --shard s3 --to 10.0.0.9:6379
    loader move --shards fleet.toml --shard s3 --replica 10.0.1.4:6379 --to 10.0.1.9:6379`
}

func (c *moveCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	return c.withShard(ctx, flags, console, func(shard *roles.Shard) error {
		if c.Replica.given {
			return shard.MoveReplica(ctx, c.Replica.addr, c.To)
		}
		return shard.Move(ctx, c.To)
	})
}

// replicaFlag is a flag whose value may be left out.
type replicaFlag struct {
	given bool
	addr  string
}

// Decode is called by the parser.
func (f *replicaFlag) Decode(ctx *kong.DecodeContext) error {
	f.given = true
	if next := ctx.Scan.Peek(); next.IsEOL() || strings.HasPrefix(next.String(), "--") {
		return nil
	}
	return ctx.Scan.PopValueInto("address", &f.addr)
}
