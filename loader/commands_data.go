package main

import (
	"context"
	"sync/atomic"

	"shardload/internal/fleet"
	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/scan"
)

type dataCommands struct {
	Delete deleteCommand `cmd:"" help:"Remove all keys under a prefix."`
}

// openChecked checks the flags as a load would, and finds the fleet.
func openChecked(ctx context.Context, flags *job.Flags) (*fleet.Fleet, error) {
	if _, err := flags.WriteOptions(); err != nil {
		return nil, err
	}
	return flags.Target.Open(ctx)
}

func scanOptions(flags *job.Flags, prefix string) scan.Options {
	return scan.Options{Prefix: prefix, RetryFor: flags.Care.RetryFor.Duration, Memory: int(flags.Care.Memory), TempDir: flags.Care.TempDir}
}

// showDeleting gives the pace that the flags ask for, and shows its progress until stop is called.
func showDeleting(flags *job.Flags, console *report.Console) (pace scan.Pace, stop func()) {
	pace = scan.Pace{
		MaxRate: flags.Care.MaxRate, MinReplicas: flags.Care.MinReplicas, Deleted: new(atomic.Int64),
		OnUnchecked: func(check string) { console.Notef("cannot check %s", check) },
	}
	return pace, console.Show(report.Phase{Name: "deleting", Unit: "keys", Done: pace.Deleted.Load})
}
