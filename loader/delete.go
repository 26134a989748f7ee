package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/scan"
)

// keysShown is how many keys a dry run lists.
const keysShown = 10

type deleteCommand struct{}

func (deleteCommand) Help() string {
	return `The prefix is plain text, not a pattern, and keys of every type go. Servers are never blocked, and
replicas confirm the deletes. --dry-run counts the keys and shows some.

Examples:

    loader delete --redis 127.0.0.1:7000 --prefix recs:2026-12-30: --dry-run
    loader delete --redis 127.0.0.1:7000 --prefix recs:2026-12-30: --max-rate 50000`
}

func (deleteCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	prefix, began := flags.Rows.Prefix, time.Now()
	switch {
	case flags.Dataset.Name != "":
		return fault.Usagef("delete takes no --dataset: \"loader retire\" removes a dataset's versions")
	case prefix == "":
		return fault.Usagef("delete needs a --prefix that is not empty, since without one it would remove every key")
	}
	servers, _, err := openData(ctx, flags)
	if err != nil {
		return err
	}
	defer servers.Close()
	if err := spareDatasets(ctx, flags, servers); err != nil {
		return err
	}
	opts, under := scanOptions(flags, prefix), fault.Quote(prefix)
	var keys int64
	if flags.Writes.DryRun {
		if keys, err = listSome(ctx, servers, opts, console); err != nil {
			return err
		}
		console.Notef("would delete %s under %s", report.Count(keys, "key"), under)
	} else {
		pace, stop := showDeleting(flags, console)
		keys, err = scan.Delete(ctx, servers, opts, pace)
		if stop(); err != nil {
			console.Notef("stopped after deleting %s under %s", report.Count(keys, "key"), under)
			return err
		}
		console.Notef("deleted %s under %s in %.2fs", report.Count(keys, "key"), under, time.Since(began).Seconds())
	}
	if keys == 0 && strings.HasSuffix(prefix, "*") {
		console.Notef("the prefix is plain text: leave out the *")
	}
	return nil
}

// listSome prints the first keys, and counts all.
func listSome(ctx context.Context, servers *fleet.Fleet, opts scan.Options, console *report.Console) (keys int64, err error) {
	var mu sync.Mutex
	err = scan.Distinct(ctx, servers, opts, func(page scan.Page) error {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range page.Keys[:min(len(page.Keys), int(max(keysShown-keys, 0)))] {
			if _, err := fmt.Fprintln(console.Out, fault.Quote(key)); err != nil {
				return err
			}
		}
		keys += int64(len(page.Keys))
		return nil
	})
	return keys, err
}
