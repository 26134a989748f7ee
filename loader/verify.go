package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"shardload/internal/compare"
	"shardload/internal/dataset"
	"shardload/internal/fault"
	"shardload/internal/group"
	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/row"
	"shardload/internal/scan"
	"shardload/internal/value"
)

type verifyCommand struct {
	Paths      []string       `arg:"" name:"file" help:"Files and folders that were loaded, or - for stdin."`
	OnReplicas bool           `help:"Check every replica, in place of the masters."`
	Sample     compare.Sample `placeholder:"N|P%" help:"Check only N keys, or P percent of them, picked at random. Extra keys are then not looked for."`
	JSON       bool           `name:"json" help:"Print the counts and examples as JSON."`
}

func (verifyCommand) Help() string {
	return `Give the flags of the load. Exit status 1 means that a key is missing, different or extra.

Examples:

    loader verify --redis 127.0.0.1:6379 --type hash --key id --prefix user: users.csv
    loader verify --redis 127.0.0.1:7000 --dataset ctr --on-replicas --sample 1% output/`
}

func (c *verifyCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	job.RunAsBatch()
	if flags.Incremental() {
		return fault.Usagef("verify compares whole keys, but the rows of --mode %s are only changes", flags.Writes.Mode)
	}
	if flags.Replace.Prune {
		if err := checkPrunable(flags); err != nil {
			return err
		}
	}
	sources, err := row.Sources(c.Paths, console.In)
	if err != nil {
		return err
	}
	servers, version, err := openData(ctx, flags)
	if err != nil {
		return err
	}
	defer servers.Close()
	flags = asUsersSeeIt(flags, version)
	input, err := flags.Input(console)
	if err != nil {
		return err
	}
	opts, err := c.options(flags, version)
	if err != nil {
		return err
	}
	if opts.Census != nil {
		defer opts.Census.Close()
		if flags.Replace.Prune {
			expectEveryRow(input, opts.Census)
		}
	}
	spool := flags.Care.NewSpool(flags.Joining())
	defer spool.Close()
	if err := c.gather(ctx, input, sources, spool, console); err != nil {
		return err
	}
	stop := console.Show(report.Phase{Name: "checking", Unit: "keys", Done: opts.Checked.Load})
	outcome, err := compare.Run(ctx, servers, c.sampled(spool), opts)
	if stop(); err != nil {
		return err
	}
	if version != nil && outcome.Missing > 0 && version.Prefix != flags.Rows.Prefix {
		console.Notef("%v was loaded with --prefix %s", version, fault.Quote(version.Prefix))
	}
	return c.print(outcome, console)
}

// asUsersSeeIt gives flags under which input becomes the users' keys and values, whatever their layout.
func asUsersSeeIt(flags *job.Flags, version *dataset.Version) *job.Flags {
	plain := *flags
	if plain.Dataset = (job.DatasetFlags{}); version != nil {
		plain.Rows.Type = version.Type
	}
	return &plain
}

func (c *verifyCommand) options(flags *job.Flags, version *dataset.Version) (compare.Options, error) {
	written, err := flags.WriteOptions()
	opts := compare.Options{
		Encode: written.Options, Expiry: written.Expiry, OnReplicas: c.OnReplicas,
		Scan: scanOptions(flags, flags.Rows.Prefix), Checked: new(atomic.Int64),
	}
	opts.Scan.Memory /= 2 // the rows have the rest
	if version != nil {
		opts.Space, opts.Scan.Prefix = version.Space, version.Space.KeyPrefix()
	}
	if err == nil && (version != nil || flags.Replace.Prune) && !c.Sample.Given() {
		opts.Census = scan.NewCensus(opts.Scan)
	}
	return opts, err
}

func (c *verifyCommand) gather(ctx context.Context, input *job.Input, sources []row.Source, spool *group.Spool, console *report.Console) error {
	defer console.Show(report.Phase{Name: "reading", Total: totalSize(sources), Done: input.Bytes.Load})()
	defer c.Sample.Narrow()
	err := input.Read(ctx, sources, func(batch *value.Batch) (err error) {
		for i := 0; i < batch.Len() && err == nil; i++ {
			if part := batch.At(i); c.Sample.Offer(part.Key) {
				err = spool.Add(part)
			}
		}
		return err
	})
	switch {
	case err != nil || spool.Size() > 0:
		return err
	case input.Totals.Rows > input.Totals.Rejected && c.Sample.Given():
		return fault.Usagef("--sample picked no key among %s: give a larger share, or a number of keys", report.Count(input.Totals.Rows, "row"))
	}
	return fault.Inputf("the input has no rows to verify")
}

func (c *verifyCommand) sampled(spool *group.Spool) scan.Source {
	return func(ctx context.Context, sink group.Sink) error {
		return spool.Each(ctx, func(v value.Value) error {
			if !c.Sample.Has(v.Key) {
				return nil
			}
			return sink(v)
		})
	}
}

func (c *verifyCommand) print(outcome compare.Outcome, console *report.Console) (err error) {
	slices.SortFunc(outcome.Examples, func(a, b compare.Problem) int {
		return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Key, b.Key))
	})
	if c.JSON {
		err = console.JSON(outcome)
	}
	for i := 0; !c.JSON && err == nil && i < len(outcome.Examples); i++ {
		_, err = fmt.Fprintln(console.Out, outcome.Examples[i])
	}
	checked := "checked " + report.Count(outcome.Checked, "key")
	if c.Sample.Given() {
		checked = "checked a sample of " + report.Count(outcome.Checked, "key")
	}
	if c.OnReplicas {
		checked += " on the replicas"
	}
	var found []string
	for i, n := range []int64{outcome.Missing, outcome.Different, outcome.Extra} {
		if n > 0 {
			found = append(found, humanize.Comma(n)+" "+[]string{compare.Missing, compare.Different, compare.Extra}[i])
		}
	}
	if found != nil {
		return fmt.Errorf("%s: %s", checked, strings.Join(found, ", "))
	}
	console.Notef("%s: all match", checked)
	return err
}
