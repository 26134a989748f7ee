package main

import (
	"context"

	"shardload/internal/fault"
	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/roles"
)

// shardFlag is embedded in the commands that change one shard's servers.
type shardFlag struct {
	Shard string `required:"" placeholder:"NAME" help:"The shard, by its name in the --shards file."`
}

// withShard connects for the duration of work.
func (f shardFlag) withShard(ctx context.Context, flags *job.Flags, console *report.Console, work func(*roles.Shard) error) error {
	if flags.Target.Shards == "" {
		return fault.Usagef("this is for a pre-sharded fleet, so give --shards FILE (a Cluster and Sentinel have failovers of their own)")
	}
	servers, err := flags.Target.Open(ctx)
	if err != nil {
		return err
	}
	defer servers.Close()
	shard, err := roles.Find(servers, roles.Options{
		File: flags.Target.Shards, Shard: f.Shard, RetryFor: flags.Care.RetryFor.Duration, DryRun: flags.Writes.DryRun, Notef: console.Notef,
	})
	if err != nil {
		return err
	}
	return work(shard)
}
