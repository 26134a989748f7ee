package main

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shardload/internal/claim"
	"shardload/internal/fault"
	"shardload/internal/hadoop"
	"shardload/internal/job"
	"shardload/internal/row"
	"shardload/internal/shuffle"
	"shardload/internal/value"
)

const (
	usePartitioner = `use -mapper "partitioner FLAGS" with ` + hadoop.RoutedOptions
	noOrder        = "Hadoop's shuffle keeps none among a key's rows (" + usePartitioner + ")"
)

// checkHadoopPlain refuses a job in which Hadoop's shuffle key is not the Redis key.
func (r *reducer) checkHadoopPlain() error {
	rows, objection := r.flags.Rows, r.task.PlainObjection()
	switch {
	case r.task.IsMap && !r.flags.NeedsWholeKeys():
		return nil
	case r.task.IsMap:
		objection = "a map gets a split, which may end inside a key"
	case rows.Format != "" && rows.Format != row.TSV:
		objection = "the rows are " + rows.Format
	case !slices.Contains([]string{"", "\t", `\t`, "tab"}, strings.ToLower(rows.Delimiter)):
		objection = "the delimiter is not a tab"
	case !keyedOnFirstColumn(rows):
		objection = "the key is not column 1"
	case objection == "":
		return nil
	}
	return fault.Usagef("Hadoop brings a key's rows together only if it shuffles TSV by column 1, and that is the key, but %s (%s)",
		objection, usePartitioner)
}

var templateColumn = regexp.MustCompile(`<([^>]*)>`)

func keyedOnFirstColumn(rows job.RowFlags) bool {
	columns := slices.Clone(rows.Key)
	for _, match := range templateColumn.FindAllStringSubmatch(rows.KeyTemplate, -1) {
		columns = append(columns, match[1])
	}
	return !slices.ContainsFunc(columns, func(column string) bool {
		return columnIndex(column, rows.Columns) != 0
	})
}

// columnIndex counts from 0. It is negative if the flag's text is neither a name nor a number.
func columnIndex(column string, names []string) int {
	column = strings.TrimSpace(column)
	if number, err := strconv.Atoi(column); err == nil {
		return number - 1
	}
	return slices.IndexFunc(names, func(name string) bool { return column != "" && strings.EqualFold(column, strings.TrimSpace(name)) })
}

// reduceShuffled takes plain rows from Hadoop's shuffle, which leaves a key's rows in any order
// and may be feeding the same ones to another attempt.
func (r *reducer) reduceShuffled(ctx context.Context) error {
	ties := shuffle.Ties{Joining: r.flags.Joining(), Advice: noOrder}
	r.stdin.Reader = newLineCheck(r.stdin.Reader, r.load.Input.Options, r.task.KeyFields())
	steps := plainSteps{add: r.load.Add, addLast: r.load.Add}
	var attempts *claim.Attempts
	// A part of a key does no harm in a merge, and a dataset's version guards its own last keys.
	if r.flags.NeedsWholeKeys() && !r.flags.Incremental() && r.load.Version == nil && !r.flags.Writes.DryRun {
		attempts = claim.NewAttempts(r.load.Fleet, claim.AttemptOptions{
			Task: r.task.ID(), Attempt: r.task.Attempt, MayHaveTwin: r.task.MayHaveTwin(),
			RetryFor: r.flags.Care.RetryFor.Duration, OnUnchecked: r.console.CannotCheck,
		})
		steps.addLast = func(v value.Value) error {
			if err := r.load.CheckRows(); err != nil {
				return err
			}
			return attempts.WriteLast(ctx, r.load.Writer, v, r.load.Options.Expiry.Of(v))
		}
	}
	steps.inspect = func(batch *value.Batch) error {
		var rows int64
		for i := range batch.Len() {
			part := batch.At(i)
			if err := ties.Add(part, nil); err != nil {
				return err
			}
			rows += int64(part.Rows)
		}
		if attempts == nil {
			return nil
		}
		return attempts.Announce(ctx, rows)
	}
	err := r.reducePlain(ctx, steps)
	if err == nil && attempts != nil {
		attempts.Close(ctx)
	}
	return err
}
