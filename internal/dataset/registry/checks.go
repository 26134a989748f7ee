package registry

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"

	"shardload/internal/dataset"
	"shardload/internal/scan"
)

// checkReceipts makes the checks that need no look at the keys.
func (r *Registry) checkReceipts(ctx context.Context, s *Snapshot, v *dataset.Version, demands Demands) (Tally, error) {
	t, err := r.Tally(ctx, v)
	switch {
	case err != nil:
	case t.Partitions == 0:
		err = errors.New("no task has stored a receipt, so the job has not run or did not finish")
	case len(t.Missing) > 0:
		err = fmt.Errorf("there is no receipt for partition %s of %d, so its task has not run or did not finish", some(t.Missing), t.Partitions)
	case len(t.spoilt) > 0:
		err = fmt.Errorf("in partition %s of %d, an attempt whose input was cut off ran beside the full one, "+
			"and may have left part of a key (run that task again)", some(t.spoilt), t.Partitions)
	case t.absent.Err() != nil:
		err = t.absent.Err()
	case demands.Rows != nil && t.Rows != *demands.Rows:
		err = fmt.Errorf("it has %s rows, and --expect-rows is %s", humanize.Comma(t.Rows), humanize.Comma(*demands.Rows))
	default:
		err = demands.checkSize(t.Size, s.Current)
	}
	return t, err
}

func some(numbers []int) string {
	const most = 8
	var words []string
	for _, n := range numbers[:min(len(numbers), most)] {
		words = append(words, strconv.Itoa(n))
	}
	if len(numbers) > most {
		words = append(words, fmt.Sprintf("and %d more", len(numbers)-most))
	}
	return strings.Join(words, ", ")
}

func (d Demands) checkSize(size dataset.Size, current *dataset.Version) error {
	shrunk := func(n, was int64, what string) error {
		return fmt.Errorf("it has %s %s, under half of the %s in the current version %s (--allow-shrink if that is intended)",
			humanize.Comma(n), what, humanize.Comma(was), current.Label)
	}
	switch {
	case d.AllowShrink:
	case size.Keys == 0:
		return errors.New("it is empty (--allow-shrink if that is intended)")
	case current == nil:
	case 2*size.Keys < current.Keys:
		return shrunk(size.Keys, current.Keys, "keys")
	case size.Entries > 0 && 2*size.Entries < current.Entries:
		return shrunk(size.Entries, current.Entries, "entries")
	}
	return nil
}

// checkKeys compares the keys on the masters with the receipts, and gives the version's size.
func (r *Registry) checkKeys(ctx context.Context, s *Snapshot, v *dataset.Version, t Tally, demands Demands) (dataset.Size, error) {
	found, err := scan.Count(ctx, r.fleet, r.keysOf(v))
	if err != nil {
		return t.Size, fmt.Errorf("counting its keys: %w", err)
	}
	after, err := r.Read(ctx)
	if err != nil {
		return t.Size, err
	}
	least := t.stored
	for _, receipt := range t.receipts {
		least -= receipt.mayHaveExpired(after.Now)
	}
	counts := fmt.Sprintf("the servers hold %s of its keys, and the receipts say %s", humanize.Comma(found), humanize.Comma(t.stored))
	switch {
	case found < least:
		return t.Size, fmt.Errorf("%s: keys were lost, or the rows of one key went to several tasks", counts)
	case found > t.stored:
		return t.Size, fmt.Errorf("%s: attempts had different input, tasks did not say which they are with --part, "+
			"or a server that restarted from an old dump gave out this version twice (then load again)", counts)
	case found < t.stored:
		left := float64(found) / float64(t.stored)
		t.Keys, t.Entries = int64(float64(t.Keys)*left+0.5), int64(float64(t.Entries)*left+0.5)
		if err := demands.checkSize(t.Size, s.Current); err != nil {
			return t.Size, fmt.Errorf("after its keys' TTLs, %w", err)
		}
	}
	t.Bytes = int64(r.meanKeySize(ctx, v) * float64(found))
	return t.Size, nil
}

const (
	sampleKeys = 500 // on each master
	tableBytes = 12  // a key's share of the server's hash table, which MEMORY USAGE leaves out
)

// meanKeySize estimates the memory of one stored key. It is 0 if the servers do not say.
func (r *Registry) meanKeySize(ctx context.Context, v *dataset.Version) float64 {
	var keys, bytes atomic.Int64
	wanted := int64(sampleKeys * len(r.fleet.Layout().Shards))
	// A sample that breaks off is still a sample.
	_ = scan.Each(ctx, r.fleet, r.keysOf(v), func(page scan.Page) error {
		replies, err := r.fleet.Client(page.Addr).Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for _, key := range page.Keys[:min(len(page.Keys), sampleKeys)] {
				pipe.MemoryUsage(ctx, string(key))
			}
			return nil
		})
		for _, reply := range replies {
			if size := reply.(*redis.IntCmd).Val(); size > 0 {
				keys.Add(1)
				bytes.Add(size + tableBytes)
			}
		}
		if err != nil || keys.Load() >= wanted {
			return scan.SkipShard
		}
		return nil
	})
	return float64(bytes.Load()) / float64(max(keys.Load(), 1))
}
