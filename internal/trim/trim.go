// Package trim cuts the zsets or lists under a prefix down to their bounds.
package trim

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"

	"shardload/internal/encode"
	"shardload/internal/fleet"
	"shardload/internal/scan"
	"shardload/internal/value"
	"shardload/internal/write"
)

// Totals counts what was outside the bounds when each key was looked at.
type Totals struct{ Scanned, Keys, Entries int64 }

// Run trims the keys that keys describes, and returns once the replicas have confirmed that.
// With dryRun it only counts.
//
// Each key is measured first. One that is within bounds then costs no write, and a long one is cut
// in as many short steps as it needs. A step measures again, so repeating it does no harm.
func Run(ctx context.Context, f *fleet.Fleet, keys scan.Options, opts write.Options, dryRun bool) (totals Totals, err error) {
	opts.Mode, opts.Expiry, keys.Type = encode.Trim, value.Expiry{}, opts.Type.String()
	writer := write.New(ctx, f, opts)
	defer writer.Close()
	var mu sync.Mutex
	err = scan.Distinct(ctx, f, keys, func(page scan.Page) error {
		excess, err := measure(ctx, f, page, &opts.Options)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for i, key := range page.Keys {
			totals.Scanned++
			totals.Keys += min(excess[i], 1)
			totals.Entries += excess[i]
			for left := excess[i]; left > 0 && !dryRun; left -= encode.TrimStep {
				if err := writer.Add(value.Value{Key: key}); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return totals, err
	}
	return totals, writer.Flush()
}

// measure gives, for each key of page, the number of entries outside the bounds.
func measure(ctx context.Context, f *fleet.Fleet, page scan.Page, opts *encode.Options) ([]int64, error) {
	// A Cluster's client follows a key that has moved since it was seen.
	pipe := f.Client(page.Addr).Pipeline()
	if f.Kind() == fleet.Cluster {
		pipe = f.Home().Pipeline()
	}
	type question struct {
		key     int
		reply   *redis.Cmd
		allowed int
	}
	var questions []question
	for i, key := range page.Keys {
		if most := opts.Bounds.MaxLen; most > 0 {
			questions = append(questions, question{i, pipe.Do(ctx, encode.LengthCommand(opts.Type), string(key)), most})
		}
		if least := opts.Bounds.MinScore; least != nil {
			below := "(" + strconv.FormatFloat(*least, 'g', -1, 64)
			questions = append(questions, question{i, pipe.Do(ctx, "ZCOUNT", string(key), "-inf", below), 0})
		}
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("cannot measure the keys on %s: %w", page.Addr, err)
	}
	excess := make([]int64, len(page.Keys))
	for _, q := range questions {
		n, _ := q.reply.Int64()
		excess[q.key] = max(excess[q.key], n-int64(q.allowed))
	}
	return excess, nil
}
