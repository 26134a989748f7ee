package main

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"

	"shardload/internal/dataset"
	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/job"
	"shardload/internal/keyspace"
	"shardload/internal/report"
	"shardload/internal/row"
	"shardload/internal/scan"
	"shardload/internal/value"
)

// openData checks the flags as a load would, and finds the fleet and, with --dataset, the version.
func openData(ctx context.Context, flags *job.Flags) (servers *fleet.Fleet, version *dataset.Version, err error) {
	if flags.Dataset.Name != "" || flags.Dataset.Version != "" {
		err = flags.Dataset.CheckNames()
	}
	_, badWrites := flags.WriteOptions()
	if err = cmp.Or(err, badWrites, row.Options{Encoding: flags.Rows.Encoding}.Validate()); err != nil {
		return nil, nil, err
	}
	if servers, err = flags.Target.Open(ctx); err != nil || flags.Dataset.Name == "" {
		return servers, nil, err
	}
	version, err = flags.FindVersion(ctx, servers)
	if err == nil && flags.Rows.Type != value.String && flags.Rows.Type != version.Type {
		err = fault.Usagef("--type is %s, but %v has type %s", flags.Rows.Type, version, version.Type)
	}
	if err != nil {
		_ = servers.Close()
		return nil, nil, err
	}
	return servers, version, nil
}

func scanOptions(flags *job.Flags, prefix string) scan.Options {
	return scan.Options{Prefix: prefix, RetryFor: flags.Care.RetryFor.Duration, Memory: int(flags.Care.Memory), TempDir: flags.Care.TempDir}
}

// showDeleting gives the pace that the flags ask for, and shows its progress until stop is called.
func showDeleting(flags *job.Flags, console *report.Console) (pace scan.Pace, stop func()) {
	pace = scan.Pace{
		MaxRate: flags.Care.MaxRate, MinReplicas: flags.Care.MinReplicas, Deleted: new(atomic.Int64),
		OnUnchecked: console.CannotCheck,
	}
	return pace, console.Show(report.Phase{Name: "deleting", Unit: "keys", Done: pace.Deleted.Load})
}

// spareDatasets refuses a prefix that takes in a dataset's keys by being the start of its name.
func spareDatasets(ctx context.Context, flags *job.Flags, servers *fleet.Fleet) error {
	prefix := flags.Rows.Prefix
	if keyspace.CheckName(prefix) != nil {
		return nil
	}
	own, _, _ := strings.Cut(dataset.RegistryKey(prefix), "}")
	return scan.Distinct(ctx, servers, scanOptions(flags, own), func(page scan.Page) error {
		for _, key := range page.Keys {
			rest, _, _ := strings.Cut(string(key[len(own):]), "}")
			if name := prefix + rest; string(key) == dataset.RegistryKey(name) {
				return fault.Usagef("--prefix %s also covers the keys of dataset %s, so nothing was changed (end the prefix with its separator)", prefix, name)
			}
		}
		return nil
	})
}
