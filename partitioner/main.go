// Command partitioner turns rows into routed lines.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"

	"shardload/internal/fault"
	"shardload/internal/hadoop"
	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/row"
	"shardload/internal/shuffle"
	"shardload/internal/value"
)

const description = `Turn rows from stdin into routed lines, which a shuffle and a byte sort bring to the right reducer.

Give the reducers the same flags.

Examples:

    partitioner --partitions 1 --type list < events.tsv | LC_ALL=C sort | reducer --redis 127.0.0.1:7000 --type list
    partitioner --partitions 8 --part 0/2 --type hash < part-00000 > routed-00000`

type command struct {
	Flags job.Flags `embed:""`
}

func main() {
	var c command
	os.Exit(job.Program{Name: "partitioner", Description: description, Commands: &c, Flags: &c.Flags}.Main())
}

func (*command) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	task := hadoop.Current()
	input, err := flags.Input(console)
	if err != nil {
		return err
	}
	opts, err := flags.Routing()
	if err != nil {
		return err
	}
	if opts.Partitions, err = partitions(flags.Tasks, task); err != nil {
		return err
	}
	if err := task.CheckInput(); err != nil {
		return err
	}
	stdin, err := flags.Tasks.Stdin(ctx, console.In)
	if err != nil {
		return err
	}
	byEngine := task.Streaming || stdin.Part.InBand
	input.Options.WholeLines, input.Options.Split = byEngine, byEngine
	opts.Source, opts.MaxLine = source(stdin.Part, task), atomicWrite()
	opts.Shared, opts.Bundled = !byEngine && !isFile(console.Out), byEngine

	lines := shuffle.NewWriter(console.Out, opts)
	// One task's share may well have only empty rows, or lack a JSON member, and the reducers judge the whole.
	input.Options.OnAbsent = func(absent row.Absent) { input.Absent = absent }
	if err := route(ctx, input, stdin, lines); err != nil && !errors.Is(err, row.ErrAllEmpty) {
		_ = lines.Abort() // without it, the missing header tells the same
		return err
	}
	totals, counters := input.Totals, hadoop.Reporter{Task: task, Err: console.Err}
	counters.Count("rows routed", totals.Rows-totals.Rejected-totals.Empty)
	return lines.Finish(shuffle.Totals{Rows: totals.Rows, Rejected: totals.Rejected, Empty: totals.Empty, Absent: input.Absent})
}

func route(ctx context.Context, input *job.Input, stdin *job.Stdin, lines *shuffle.Writer) error {
	if shuffle.Recognize(stdin.Beginning) {
		return fault.Inputf("%s:1: these are routed lines already: sort them and give them to the reducer", job.StdinName)
	}
	return input.Read(ctx, []row.Source{row.Stream(job.StdinName, stdin.Reader)}, func(batch *value.Batch) error {
		for i := range batch.Len() {
			if err := lines.Add(batch.At(i)); err != nil {
				return err
			}
		}
		return nil
	})
}

func partitions(flags job.TaskFlags, task hadoop.Task) (int, error) {
	n := task.Reduces
	switch given := flags.Partitions; {
	case given != nil && task.Streaming && n > 0 && n != *given:
		return 0, fault.Usagef("--partitions is %d, but this Hadoop job has %d reducers (leave the flag out)", *given, n)
	case given != nil:
		n = *given
	case n <= 0:
		return 0, fault.Usagef("--partitions is needed: the number of reducers, which is 1 for \"partitioner | sort | reducer\"")
	case n > shuffle.MaxPartitions:
		return 0, fault.Usagef("this Hadoop job has %d reducers, but the limit is %d", n, shuffle.MaxPartitions)
	}
	return n, task.CheckRouted()
}

func source(part job.Part, task hadoop.Task) shuffle.Source {
	if part.Count > 0 {
		return shuffle.Source{ID: uint64(part.Index), Count: part.Count, Rank: shuffle.RankByID}
	}
	s := shuffle.Anonymous()
	if task.IsMap && task.Count > 0 {
		s = shuffle.Source{ID: uint64(task.Number), Count: task.Count}
	}
	if task.IsMap {
		s.Rank = task.Rank()
	}
	return s
}

// atomicWrite is PIPE_BUF: the most that can be written to a pipe without mixing with others' writes.
func atomicWrite() int {
	if runtime.GOOS == "linux" {
		return 4096
	}
	return 512
}

func isFile(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && job.IsRegular(file)
}
