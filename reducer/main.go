// Command reducer streams rows from stdin into Redis.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"

	"shardload/internal/fault"
	"shardload/internal/hadoop"
	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/shuffle"
	"shardload/internal/write"
)

const description = `Stream rows from stdin into Redis, and print a JSON receipt.

It takes the partitioner's routed lines, sorted, or plain rows in which a key's rows are adjacent.
For rows in any order, use "loader load".

Examples:

    printf 'user:1\tAda\n' | reducer --redis 127.0.0.1:6379
    reducer --redis 127.0.0.1:7000 --type zset --prefix recs: --ttl 36h < recs.tsv
    partitioner --partitions 1 --type set < tags.tsv | LC_ALL=C sort | reducer --redis 127.0.0.1:7000 --type set`

type command struct {
	Flags job.Flags `embed:""`
}

func main() {
	var c command
	os.Exit(job.Program{Name: "reducer", Description: description, Commands: &c, Flags: &c.Flags}.Main())
}

// reducer is one run of the command.
type reducer struct {
	flags   *job.Flags
	console *report.Console
	task    hadoop.Task
	load    *job.Load
	stdin   *job.Stdin

	writer atomic.Pointer[write.Writer] // once the load has started
}

func (*command) Run(ctx context.Context, flags *job.Flags, console *report.Console) (err error) {
	if flags.Replace.Prune {
		return fault.Usagef(`--prune needs all of the input, and a reducer sees only its share (use "loader load --prune", or a --dataset)`)
	}
	job.RunAsBatch()
	r := &reducer{flags: flags, console: console, task: hadoop.Current()}
	if r.load, err = flags.NewLoad(console); err != nil {
		return err
	}
	if !flags.Target.Given() && !flags.Writes.DryRun {
		return r.load.Start(ctx) // says so now, and not after a long sort
	}
	reporter := hadoop.Reporter{Task: r.task, Err: console.Err}
	ctx, stop := reporter.Heartbeat(ctx, flags.Care.RetryFor.Duration, r.status)
	defer stop()
	receipt, err := r.run(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	reporter.Count("rows loaded", receipt.Rows-receipt.Rejected-receipt.Empty)
	reporter.Count("keys written", receipt.Keys)
	reporter.Count("rows rejected", receipt.Rejected)
	reporter.Count("rows empty", receipt.Empty)
	reporter.Count("keys resent", receipt.Resent)
	return nil
}

// run prints the receipt of any load that it starts.
func (r *reducer) run(ctx context.Context) (receipt report.Receipt, err error) {
	if r.stdin, err = r.flags.Tasks.Stdin(ctx, r.console.In); err != nil {
		return receipt, err
	}
	r.load.Task = job.Task{Index: r.task.Number, Count: r.task.Count}
	if part := r.stdin.Part; part.Count > 0 {
		r.load.Task = job.Task{Index: part.Index, Count: part.Count}
	}
	prepare := r.preparePlain
	if shuffle.Recognize(r.stdin.Beginning) {
		prepare = r.prepareRouted
	} else if len(r.stdin.Beginning) == 0 && (r.flags.Tasks.Partitions != nil || r.task.ExpectsRouted()) {
		return receipt, fault.Inputf("%s is empty, but even an empty partition of routed lines has trailers: "+
			"the input was cut off, or no partitioner ran (if the rows are plain, leave out --partitions)", job.StdinName)
	}
	reduce, err := prepare(ctx)
	if err != nil {
		return receipt, err
	}
	r.load.Options.Tasks = r.load.Task.Count
	if err := r.load.Start(ctx); err != nil {
		return receipt, err
	}
	r.writer.Store(r.load.Writer)
	stop := r.load.Show(0)
	err = reduce()
	stop()
	receipt, err = r.load.Finish(ctx, err)
	if r.load.Preview != nil {
		_, _ = fmt.Fprint(r.console.Err, r.load.Preview)
	}
	return receipt, cmp.Or(err, r.console.JSON(receipt))
}

// status changes whenever the run makes progress. Any goroutine may call it.
func (r *reducer) status() string {
	var written write.Totals
	if w := r.writer.Load(); w != nil {
		written = w.Totals()
	}
	return fmt.Sprintf("%d bytes read, %d keys confirmed", r.load.Input.Bytes.Load(), written.Keys)
}
