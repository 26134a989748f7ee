package main

import (
	"cmp"
	"context"
	"fmt"

	"shardload/internal/group"
	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/row"
	"shardload/internal/value"
)

type loadCommand struct {
	Paths []string `arg:"" name:"file" help:"Files and folders to read, or - for stdin."`
	JSON  bool     `name:"json" help:"Print the receipt as JSON."`
}

func (loadCommand) Help() string {
	return `All input is read and checked before the first write.

Examples:

    loader load --redis 127.0.0.1:6379 --type hash --key id --prefix user: users.csv
    loader load --redis 127.0.0.1:7000 --type zset --key user --score ctr --value item --ttl 36h output/
    hdfs dfs -cat 'recs/part-*' | loader load --redis 127.0.0.1:7000 --type list -`
}

func (c *loadCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	job.HoldMemoryTight()
	load, err := flags.NewLoad(console)
	if err != nil {
		return err
	}
	sources, err := row.Sources(c.Paths, console.In)
	if err != nil {
		return err
	}
	if err := load.Start(ctx); err != nil {
		return err
	}
	spool := flags.Care.NewSpool(flags.Joining())
	defer spool.Close()
	if err = gather(ctx, load, sources, spool, console); err == nil {
		err = writeAll(ctx, load, spool)
	}
	receipt, err := load.Finish(ctx, err)
	return cmp.Or(err, c.print(load, receipt, console))
}

// gather reads all sources into spool.
func gather(ctx context.Context, load *job.Load, sources []row.Source, spool *group.Spool, console *report.Console) error {
	defer console.Show(report.Phase{Name: "reading", Total: totalSize(sources), Done: load.Input.Bytes.Load})()
	return load.Input.Read(ctx, sources, func(batch *value.Batch) error {
		for i := 0; load.Preview != nil && i < batch.Len(); i++ {
			load.Preview.Pick(batch.At(i).Key)
		}
		return spool.AddBatch(batch)
	})
}

// totalSize is the bytes in all sources, or 0 if one is a stream.
func totalSize(sources []row.Source) (total int64) {
	for _, source := range sources {
		if source.Size < 0 {
			return 0
		}
		total += source.Size
	}
	return total
}

func writeAll(ctx context.Context, load *job.Load, spool *group.Spool) error {
	read := load.Input.Totals
	defer load.Show(read.Rows - read.Rejected - read.Empty)()
	if err := spool.Each(ctx, load.Add); err != nil {
		return err
	}
	return load.Flush()
}

func (c *loadCommand) print(load *job.Load, receipt report.Receipt, console *report.Console) (err error) {
	if c.JSON {
		return console.JSON(receipt)
	}
	if load.Preview != nil {
		_, err = fmt.Fprint(console.Out, load.Preview)
	}
	// A failure before the first write needs no words beside its own.
	if receipt.Complete || receipt.Keys > 0 {
		console.Notef("%v", receipt)
	}
	return err
}
