// Command reducer streams rows from stdin into Redis.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"shardload/internal/job"
	"shardload/internal/report"
)

const description = `Stream rows from stdin into Redis, and print a JSON receipt.

A key's rows must be adjacent. For rows in any order, use "loader load".

Examples:

    printf 'user:1\tAda\n' | reducer --redis 127.0.0.1:6379
    reducer --redis 127.0.0.1:7000 --type zset --prefix recs: --ttl 36h < recs.tsv`

type command struct {
	Flags job.Flags `embed:""`
}

func main() {
	var c command
	os.Exit(job.Program{Name: "reducer", Description: description, Commands: &c, Flags: &c.Flags}.Main())
}

func (*command) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	job.HoldMemoryTight()
	load, err := flags.NewLoad(console)
	if err != nil {
		return err
	}
	if err := load.Start(ctx); err != nil {
		return err
	}
	stop := load.Show(0)
	err = reducePlain(ctx, load, flags, console.In)
	stop()
	receipt, err := load.Finish(ctx, err)
	if load.Preview != nil {
		_, _ = fmt.Fprint(console.Err, load.Preview)
	}
	return cmp.Or(err, console.JSON(receipt))
}
