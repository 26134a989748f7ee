package main

import (
	"cmp"
	"context"
	"errors"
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
With --dataset, the rows become a new version, which is published once it is whole.

Examples:

    loader load --redis 127.0.0.1:6379 --type hash --key id --prefix user: users.csv
    loader load --redis 127.0.0.1:7000 --type zset --key user --score ctr --value item --ttl 36h output/
    loader load --redis 127.0.0.1:7000 --dataset ctr --layout packed output/
    hdfs dfs -cat 'recs/part-*' | loader load --redis 127.0.0.1:7000 --type list -`
}

func (c *loadCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	job.RunAsBatch()
	sources, err := row.Sources(c.Paths, console.In)
	if err != nil {
		return err
	}
	load, err := flags.NewLoadOf(sources, console)
	if err != nil {
		return err
	}
	prune, err := newPruner(flags, load, sources, console)
	if err != nil {
		return err
	}
	defer prune.Close()
	load.KeepOpen, load.AllowShrink = true, flags.Replace.AllowShrink
	if err := load.Start(ctx); err != nil {
		return err
	}
	defer load.Close()
	receipt, err := load.Finish(ctx, c.load(ctx, flags, load, sources, prune, console))
	if err = cmp.Or(err, c.print(load, receipt, console)); err != nil || load.Switch.To == nil {
		return err
	}
	return afterSwitch(ctx, flags.Replace, load.Registry, load.Switch, console)
}

// load makes every check that it can, and then writes.
func (c *loadCommand) load(ctx context.Context, flags *job.Flags, load *job.Load, sources []row.Source, prune *pruner, console *report.Console) error {
	spool := load.NewSpool()
	defer spool.Close()
	if err := gather(ctx, load, sources, spool, console); err != nil {
		return err
	}
	if err := prune.Check(ctx); err != nil {
		return err
	}
	if err := load.CheckRows(); err != nil {
		return err
	}
	if load.Options.Combine == value.Sum && load.Preview == nil { // only joining the rows shows an overflow
		if err := spool.Each(ctx, func(value.Value) error { return nil }); err != nil {
			return err
		}
	}
	if load.BeginsVersion() && load.Registry != nil {
		if spool.Size() == 0 && !flags.Replace.AllowShrink {
			return errors.New("the input is empty, so no version is published (--allow-shrink if that is intended)")
		}
		night := night{flags: flags, servers: load.Fleet, registry: load.Registry, console: console}
		if err := night.prepare(ctx, load.Version.Shape, &load.Input.Totals.Rows); err != nil {
			return err
		}
	}
	if err := checkRoom(ctx, load, spool); err != nil {
		return err
	}
	if err := writeAll(ctx, load, spool); err != nil {
		return err
	}
	return prune.Remove(ctx)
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
	return load.WriteAll(ctx, spool)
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
