package job

import (
	"cmp"
	"context"
	"time"

	"shardload/internal/fleet"
	"shardload/internal/report"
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

	flags   *Flags
	console *report.Console
	began   time.Time
	dry     write.Totals
}

// Task is a reducer's place in its job: number Index, from 0, of Count. Count is 0 if unknown.
type Task struct{ Index, Count int }

// NewLoad checks the flags. It connects to nothing.
func (f *Flags) NewLoad(console *report.Console) (l *Load, err error) {
	l = &Load{flags: f, console: console, began: time.Now()}
	if l.Input, err = f.Input(console); err != nil {
		return nil, err
	}
	if l.Options, err = f.WriteOptions(); err != nil {
		return nil, err
	}
	l.Options.OnUnchecked = func(check string) { console.Notef("cannot check %s", check) }
	return l, nil
}

// Start finds the fleet. Unless values come in slot order, and so may need only some masters,
// it reaches them all.
func (l *Load) Start(ctx context.Context) (err error) {
	if l.flags.Writes.DryRun {
		l.Preview = &report.Preview{Options: l.Options.Options, Expiry: l.Options.Expiry}
		return nil
	}
	if l.Fleet, err = l.flags.Target.Open(ctx); err != nil {
		return err
	}
	l.Writer = write.New(ctx, l.Fleet, l.Options)
	if !l.Options.SlotOrder {
		if err = l.Writer.Connect(); err != nil {
			l.Writer.Close()
			_ = l.Fleet.Close()
		}
	}
	return err
}

// Add writes one whole value.
func (l *Load) Add(v value.Value) error {
	if l.Preview != nil {
		l.Preview.Add(v)
		l.dry.Keys++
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
	if l.Writer == nil {
		return nil
	}
	return l.Writer.Flush()
}

// Finish hangs up and gives the receipt. The load is complete if err, the outcome of all steps
// through Flush, is nil. It returns the error that the command should end with.
func (l *Load) Finish(ctx context.Context, err error) (report.Receipt, error) {
	if l.Writer != nil {
		defer l.Fleet.Close()
		l.Writer.Close()
	}
	read, written := l.Input.Totals, l.Written()
	receipt := report.Receipt{
		Complete: err == nil, DryRun: l.Preview != nil,
		Rows: read.Rows, Rejected: read.Rejected, Empty: read.Empty,
		Keys: written.Keys, Replicas: written.Replicas, Resent: written.Resent,
		Unchecked: append([]string{}, written.Unchecked...),
		Seconds:   float64(time.Since(l.began).Milliseconds()) / 1000,
	}
	return receipt, cmp.Or(err, l.announce(ctx, receipt))
}
