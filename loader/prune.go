package main

import (
	"context"
	"fmt"
	"slices"

	"shardload/internal/fault"
	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/row"
	"shardload/internal/scan"
)

// pruner removes the keys under --prefix that a load's input lacks. Without --prune it is nil, and
// its methods do nothing. A load calls them in this order:
//
//	prune, err := newPruner(flags, load, sources, console) // before load.Start
//	defer prune.Close()
//	err = prune.Check(ctx)  // after all input is read, before the first write
//	err = prune.Remove(ctx) // after load.Flush, before load.Finish
type pruner struct {
	flags   *job.Flags
	load    *job.Load
	console *report.Console
	census  *scan.Census
}

func newPruner(flags *job.Flags, load *job.Load, sources []row.Source, console *report.Console) (*pruner, error) {
	if !flags.Replace.Prune {
		return nil, nil
	}
	if err := checkPrunable(flags); err != nil {
		return nil, err
	}
	if flags.Dataset.ExpectRows == nil && slices.ContainsFunc(sources, func(s row.Source) bool { return s.Size < 0 }) {
		return nil, fault.Usagef("--prune from stdin or a pipe needs --expect-rows, since a producer that died looks like the end of input")
	}
	opts := scanOptions(flags, flags.Rows.Prefix)
	opts.Memory /= 2 // the rows have the rest
	census := scan.NewCensus(opts)
	expectEveryRow(load.Input, census)
	return &pruner{flags, load, console, census}, nil
}

func checkPrunable(flags *job.Flags) error {
	switch {
	case flags.Dataset.Name != "":
		return fault.Usagef("--prune is for keys written in place: a version of a dataset holds only its own input anyway")
	case flags.Rows.Prefix == "":
		return fault.Usagef("--prune needs --prefix, since without one it would remove every other key")
	case flags.Tasks.Part.Count > 1:
		return fault.Usagef("--prune needs all of the input, and with --part it would remove the keys of the other parts")
	case flags.Incremental():
		return fault.Usagef("--prune needs the whole data, but --mode %s gives only changes", flags.Writes.Mode)
	}
	return nil
}

// expectEveryRow notes each key as its row is read, since an empty row reaches no spool and must delete nothing.
func expectEveryRow(input *job.Input, census *scan.Census) {
	check := input.Options.CheckKey
	input.Options.CheckKey = func(key []byte) error {
		if check != nil {
			if err := check(key); err != nil {
				return err
			}
		}
		return census.Expect(key)
	}
}

// Close releases the disk space.
func (p *pruner) Close() {
	if p != nil {
		_ = p.census.Close()
	}
}

// Check lists the keys that are there now, and refuses input that looks empty, cut off or shrunken.
func (p *pruner) Check(ctx context.Context) error {
	if p == nil {
		return nil
	}
	read, prefix := p.load.Input.Totals, fault.Quote(p.flags.Rows.Prefix)
	switch want := p.flags.Dataset.ExpectRows; {
	case want != nil && *want != read.Rows:
		return fault.Inputf("the input has %s, but --expect-rows is %d, so nothing was written or pruned", report.Count(read.Rows, "row"), *want)
	case read.Rejected > 0:
		return fault.Inputf("--prune could remove the keys of the %s that --max-bad-rows skipped, so nothing was written or pruned "+
			"(mend the input, or load it without --prune)", report.Count(read.Rejected, "row"))
	case read.Rows == 0:
		return fault.Inputf("the input is empty, so --prune would remove every key under %s (loader delete does that)", prefix)
	case p.load.Fleet == nil:
		p.console.Notef("a dry run connects to nothing: \"loader verify --prune\" counts the keys that would be pruned")
		return nil
	}
	if err := spareDatasets(ctx, p.flags, p.load.Fleet); err != nil {
		return err
	}
	if err := p.census.Scan(ctx, p.load.Fleet, 0); err != nil {
		return err
	}
	wanted, present, err := p.census.Count(ctx)
	if err == nil && 2*wanted < present && (!p.flags.Replace.AllowShrink || wanted == 0) {
		return fmt.Errorf("the input has %s, under half of the %s under %s, so nothing was written or pruned (--allow-shrink accepts that)",
			report.Count(wanted, "key"), report.Count(present, "key"), prefix)
	}
	return err
}

// Remove deletes the keys that Check found and the input lacks.
func (p *pruner) Remove(ctx context.Context) error {
	if p == nil || p.load.Fleet == nil {
		return nil
	}
	pace, stop := showDeleting(p.flags, p.console)
	pruned, err := p.census.DeleteExtra(ctx, p.load.Fleet, pace)
	if stop(); err != nil {
		return fmt.Errorf("all rows are loaded, but pruning stopped after %s: %w", report.Count(pruned, "key"), err)
	}
	p.console.Notef("pruned %s under %s", report.Count(pruned, "key"), fault.Quote(p.flags.Rows.Prefix))
	return nil
}
