package main

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"shardload/internal/fault"
	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/row"
	"shardload/internal/shuffle"
)

// prepareRouted checks all that the headers of routed lines tell.
func (r *reducer) prepareRouted(ctx context.Context) (reduce func() error, err error) {
	routing, err := r.flags.Routing()
	if err != nil {
		return nil, err
	}
	opts := shuffle.ReaderOptions{Name: job.StdinName, Flags: routing.Flags, Optional: r.flags.ParsingFlags(), Width: 1}
	if r.flags.Joining().Type.Paired() {
		opts.Width = 2
	}
	lines := shuffle.NewReader(readAhead(ctx, r.stdin.Reader, &r.load.Input.Bytes), opts)
	headers, err := lines.Headers()
	if err != nil {
		return nil, err
	}
	if err := r.checkHeaders(headers); err != nil {
		return nil, err
	}
	r.load.Task = job.Task{Index: headers.Partition, Count: headers.Partitions}
	r.load.Options.SlotOrder = true
	if r.flags.Dataset.Name == "" {
		r.flags.Dataset.ExpectRows = nil // the headers have settled it, which the load alone could not
	}
	return func() error { return r.reduceRouted(lines, headers) }, nil
}

func (r *reducer) checkHeaders(headers shuffle.Job) error {
	place, partitions, budget := r.load.Task, r.flags.Tasks.Partitions, r.flags.Rows.MaxBadRows
	switch expected := r.flags.Dataset.ExpectRows; {
	case partitions != nil && *partitions != headers.Partitions:
		return fault.Usagef("%s: the lines were made with --partitions %d, but the reducer has --partitions %d",
			job.StdinName, headers.Partitions, *partitions)
	case place.Count > 0 && !r.task.IsMap && place != job.Task{Index: headers.Partition, Count: headers.Partitions}:
		return fault.Inputf("%s: the lines are those of partition %d/%d, but this reducer is %d/%d (partitions are numbered from 0, "+
			"and a line's first field is a token for its partition, not the number)",
			job.StdinName, headers.Partition, headers.Partitions, place.Index, place.Count)
	case budget > 0 && headers.Rejected > budget:
		return fault.Inputf("the partitioners skipped %d bad rows in all, which is more than --max-bad-rows %d", headers.Rejected, budget)
	case headers.Absent.Err() != nil:
		return headers.Absent.Err()
	case headers.Empty > 0 && headers.Empty == headers.Rows-headers.Rejected:
		return fault.Inputf("none of the job's %d rows has a value to store: check the column flags", headers.Rows)
	case expected != nil && *expected != headers.Rows:
		return fault.Inputf("the input has %s, but --expect-rows is %s", report.Count(headers.Rows, "row"), humanize.Comma(*expected))
	}
	return nil
}

func (r *reducer) reduceRouted(lines *shuffle.Reader, headers shuffle.Job) error {
	advice := "they come from partitioners that have none (give each its --part I/N)"
	if r.task.Streaming {
		advice = "the job's splits have none (each must be of one file, which exactly one -input names)"
	}
	keys := shuffle.NewAssembler(r.flags.Joining(), headers.Order, advice, r.load.Add)
	err := lines.Each(keys.Add)

	// Rows that gave no line belong to no partition, so the first one reports them.
	totals := row.Totals{Rows: lines.Rows()}
	if headers.Partition == 0 {
		totals = row.Totals{Rows: totals.Rows + headers.Rejected + headers.Empty, Rejected: headers.Rejected, Empty: headers.Empty}
	}
	r.load.Input.Totals = totals
	if err != nil {
		return err
	}
	if err := keys.Flush(); err != nil {
		return err
	}
	return r.load.Flush()
}

// readAhead reads on a goroutine of its own, so that the end of ctx ends a read that is blocked.
func readAhead(ctx context.Context, in io.Reader, total *atomic.Int64) io.Reader {
	out, pipe := io.Pipe()
	context.AfterFunc(ctx, func() { pipe.CloseWithError(context.Cause(ctx)) })
	go func() {
		buffer := make([]byte, 128<<10)
		for {
			n, err := in.Read(buffer)
			total.Add(int64(n))
			if _, closed := pipe.Write(buffer[:n]); err != nil || closed != nil {
				pipe.CloseWithError(err)
				return
			}
		}
	}()
	return out
}
