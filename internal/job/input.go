package job

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/keyspace"
	"shardload/internal/report"
	"shardload/internal/row"
	"shardload/internal/value"
)

// rejectsShown is how many tolerated bad rows get a message of their own.
const rejectsShown = 10

// Input reads rows as the flags describe them, and gives keys and values as they are stored.
type Input struct {
	Options row.Options // may be adjusted before Read
	Totals  row.Totals
	Absent  row.Absent   // for Options.OnAbsent to set, so that the whole job can be judged
	Bytes   atomic.Int64 // read so far

	ended       bool               // Read has reached the end of the sources
	checkKey    func([]byte) error // Options.CheckKey before any caller adjusted it
	rejectsPath string
	console     *report.Console
}

// Input checks the flags that describe rows. It asks a server only for what they cannot tell:
// how the current version of a dataset is stored, or the buckets where --expect-keys is not given.
func (f *Flags) Input(console *report.Console) (*Input, error) {
	live, err := f.prepareDataset(false)
	if err != nil {
		return nil, err
	}
	in, err := f.rowInput(console)
	if err != nil || f.Dataset.Name == "" {
		return in, err
	}
	v := live
	if v == nil && f.shape().Packed() && f.Dataset.ExpectKeys == 0 && f.Target.Given() {
		v, err = f.askForVersion()
	} else if v == nil {
		v, err = f.assumeVersion(f.expectedKeys())
	}
	if err != nil {
		return nil, err
	}
	in.storeIn(v.Space)
	return in, f.checkShape(v)
}

func (f *Flags) rowInput(console *report.Console) (*Input, error) {
	in := &Input{Options: f.Rows.Options(), rejectsPath: f.Rows.Rejects, console: console}
	in.Options.Progress = &in.Bytes
	f.Writes.adjustRows(&in.Options)
	if f.Target.Shards != "" {
		shards, err := fleet.ReadShards(f.Target.Shards)
		if err != nil {
			return nil, err
		}
		in.Options.CheckKey, in.checkKey = shards.CheckKey, shards.CheckKey
	}
	rejected := 0
	in.Options.OnReject = func(err error) {
		if rejected++; rejected <= rejectsShown {
			console.Notef("skipped %v", err)
		} else if rejected == rejectsShown+1 {
			console.Notef("further bad rows are only counted")
		}
	}
	return in, in.Options.Validate()
}

// Read hands each batch of the sources to emit, in input order, and sets Totals.
func (in *Input) Read(ctx context.Context, sources []row.Source, emit func(*value.Batch) error) error {
	err := in.read(ctx, sources, emit)
	in.ended = err == nil
	return err
}

// storeIn makes Read give the keys and values of a version.
func (in *Input) storeIn(space *keyspace.Space) {
	if !space.Packed() {
		in.Options.Prefix = space.KeyPrefix() + space.Prefix
	}
	if space.Packed() || space.Compress != "" {
		in.Options.Reshape = func(into, rows *value.Batch) { pack(space, into, rows) }
	}
}

func (in *Input) read(ctx context.Context, sources []row.Source, emit func(*value.Batch) error) (err error) {
	if in.rejectsPath == "" {
		in.Totals, err = row.Read(ctx, sources, in.Options, emit)
		return err
	}
	file, err := in.createRejects(sources)
	if err != nil {
		return err
	}
	rejects := bufio.NewWriter(file)
	in.Options.Rejects = rejects
	in.Totals, err = row.Read(ctx, sources, in.Options, emit)
	if saveErr := errors.Join(rejects.Flush(), file.Close()); err == nil && saveErr != nil {
		return fmt.Errorf("--rejects: %w", saveErr)
	}
	return err
}

// createRejects refuses to empty a file that is being read, as happens when last run's rejects are loaded again.
func (in *Input) createRejects(sources []row.Source) (*os.File, error) {
	if old, err := os.Stat(in.rejectsPath); err == nil && old.Mode().IsRegular() {
		for _, source := range sources {
			input, err := os.Stat(source.Name)
			if stdin, ok := in.console.In.(*os.File); ok && source.Size < 0 {
				input, err = stdin.Stat()
			}
			if err == nil && os.SameFile(old, input) {
				return nil, fault.Usagef("--rejects %s is also the input (name another file)", in.rejectsPath)
			}
		}
	}
	file, err := os.Create(in.rejectsPath)
	if err != nil {
		return nil, fault.Usagef("--rejects: %w", err)
	}
	return file, nil
}
