package job

import (
	"cmp"
	"context"
	"time"

	"github.com/dustin/go-humanize"

	"shardload/internal/dataset"
	"shardload/internal/dataset/registry"
	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/report"
	"shardload/internal/row"
	"shardload/internal/value"
	"shardload/internal/write"
)

// Load is the path that reducer and loader load share, from rows to a receipt.
// Call Flags.NewLoad, Start, then Add for each whole value, and Finish once Start has succeeded.
type Load struct {
	Input   *Input
	Options write.Options // may be adjusted before Start
	Fleet   *fleet.Fleet  // nil in a dry run, as is Writer
	Writer  *write.Writer
	Preview *report.Preview // only in a dry run
	Task    Task            // set before Finish by a reducer that knows its place

	KeepOpen bool // leaves the fleet open after Finish, until Close

	Version     *dataset.Version   // with --dataset, once started
	Registry    *registry.Registry // likewise, except in a dry run
	AllowShrink bool               // for a load that begins its version, which Finish publishes
	Switch      registry.Switch    // what Finish did then

	sources []row.Source // only where all input is grouped before the first Add
	attempt *attempt
	flags   *Flags
	console *report.Console
	began   time.Time
	dry     write.Totals
}

// Task is a reducer's place in its job: number Index, from 0, of Count. Count is 0 if unknown.
type Task struct{ Index, Count int }

// NewLoad checks the flags. It connects to nothing, except to learn how to merge into a dataset.
func (f *Flags) NewLoad(console *report.Console) (*Load, error) { return f.NewLoadOf(nil, console) }

// NewLoadOf is NewLoad for a caller that reads and groups all of sources before the first Add.
func (f *Flags) NewLoadOf(sources []row.Source, console *report.Console) (l *Load, err error) {
	l = &Load{flags: f, console: console, began: time.Now(), sources: sources}
	if sources != nil && f.Dataset.Name != "" {
		l.Task = Task{f.Tasks.Part.Index, f.Tasks.Part.Count}
	}
	if l.Version, err = f.prepareDataset(l.BeginsVersion()); err != nil {
		return nil, err
	}
	if l.BeginsVersion() && hasStream(sources) && f.Dataset.ExpectRows == nil && !f.Writes.DryRun {
		return nil, fault.Usagef("--dataset from stdin or a pipe needs --expect-rows, since a producer that died looks like the end of input")
	}
	if l.Input, err = f.rowInput(console); err != nil {
		return nil, err
	}
	if l.Options, err = f.WriteOptions(); err != nil {
		return nil, err
	}
	l.Options.OnUnchecked = console.CannotCheck
	l.Options.OnWaiting = func(cause error) { console.Notef("still trying, for up to %v: %v", l.Options.RetryFor, cause) }
	return l, nil
}

// Start finds the fleet. Unless values come in slot order, and so may need only some masters,
// it reaches them all.
func (l *Load) Start(ctx context.Context) (err error) {
	if l.flags.Writes.DryRun {
		l.Preview = &report.Preview{Options: l.Options.Options, Expiry: l.Options.Expiry}
		if l.flags.Dataset.Name != "" {
			return l.previewVersion(ctx)
		}
		return nil
	}
	if l.Fleet, err = l.flags.Target.Open(ctx); err != nil {
		return err
	}
	writing := ctx
	if l.flags.Dataset.Name != "" {
		if err = l.enterVersion(ctx); err != nil {
			l.Close()
			return err
		}
		writing, l.Options.Permit = l.attempt.hold.Context(), l.attempt.hold.Await
	}
	l.Writer = write.New(writing, l.Fleet, l.Options)
	if !l.Options.SlotOrder {
		if err = l.Writer.Connect(); err != nil {
			_, err = l.Finish(ctx, err)
			l.Close()
		}
	}
	return err
}

// Close hangs up. It is for a caller that uses the fleet after Finish, and has set KeepOpen.
func (l *Load) Close() {
	if l.Fleet != nil {
		_ = l.Fleet.Close()
	}
}

// CheckRows compares the rows with --expect-rows, if all have been read and they are the whole job's.
func (l *Load) CheckRows() error {
	if want, rows := l.flags.Dataset.ExpectRows, l.Input.Totals.Rows; want != nil && l.Task.Count <= 1 && rows != *want {
		return fault.Inputf("the input has %s, but --expect-rows is %s", report.Count(rows, "row"), humanize.Comma(*want))
	}
	return nil
}

// Add writes one whole value.
func (l *Load) Add(v value.Value) error {
	if l.Input.ended { // the last key of input that was cut off may not be whole
		if err := l.CheckRows(); err != nil {
			return err
		}
	}
	if l.attempt != nil {
		if skip, err := l.admit(v); skip || err != nil {
			return err
		}
	}
	if l.Preview != nil {
		l.Preview.Add(v)
		l.dry.Keys++
		l.dry.Rows += int64(v.Rows)
		return nil
	}
	return l.Writer.Add(v)
}

// Written counts what has been confirmed. Any goroutine may call it, except in a dry run.
func (l *Load) Written() write.Totals {
	if l.Writer == nil {
		return l.dry
	}
	return l.Writer.Totals()
}

// Show reports how many rows have been confirmed, of total if that is not 0, until stop is called.
func (l *Load) Show(total int64) (stop func()) {
	if l.Writer == nil {
		return func() {}
	}
	return l.console.Show(report.Phase{Name: "writing", Unit: "rows", Total: total, Done: func() int64 { return l.Written().Rows }})
}

// Flush returns once all that was added is confirmed.
func (l *Load) Flush() error {
	err := l.CheckRows()
	if err == nil && l.attempt != nil {
		err = l.attempt.hold.Await()
	}
	if err != nil || l.Writer == nil {
		return err
	}
	return l.Writer.Flush()
}

// Finish hangs up and gives the receipt. The load is complete if err, the outcome of all steps
// through Flush, is nil. It returns the error that the command should end with.
func (l *Load) Finish(ctx context.Context, err error) (report.Receipt, error) {
	if l.Writer != nil {
		l.Writer.Close()
	}
	if !l.KeepOpen {
		defer l.Close()
	}
	if l.attempt != nil {
		err = l.leaveVersion(ctx, err)
	}
	read, written := l.Input.Totals, l.Written()
	receipt := report.Receipt{
		Complete: err == nil, DryRun: l.Preview != nil,
		Rows: read.Rows, Rejected: read.Rejected, Empty: read.Empty,
		Keys: written.Keys, Replicas: written.Replicas, Resent: written.Resent,
		Seconds: float64(time.Since(l.began).Milliseconds()) / 1000,
	}
	if l.Version != nil {
		l.describeVersion(&receipt)
	} else if l.flags.Dataset.ExpectRows != nil && l.Task.Count > 1 {
		l.console.CannotCheck("--expect-rows, since each task sees only its own rows (with --dataset, publish adds them up)")
	}
	receipt.Unchecked = l.console.Unchecked()
	return receipt, cmp.Or(err, l.announce(ctx, receipt))
}
