package job

import (
	"cmp"
	"context"
	"slices"

	"shardload/internal/dataset"
	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/keyspace"
	"shardload/internal/route"
	"shardload/internal/row"
	"shardload/internal/value"
)

// expectedKeys is what the flags say of the number of keys, or -1.
func (f *Flags) expectedKeys() int64 {
	if d := f.Dataset; d.ExpectKeys > 0 {
		return d.ExpectKeys
	} else if d.ExpectRows != nil {
		return *d.ExpectRows
	}
	return -1
}

// modShards is the number of shards under scheme mod, and otherwise 0.
func (f *Flags) modShards() (int, route.Router, error) {
	if f.Target.Shards == "" {
		return 0, nil, nil
	}
	shards, err := fleet.ReadShards(f.Target.Shards)
	if err != nil || shards.Scheme.Name != "mod" {
		return 0, nil, err
	}
	return len(shards.Layout.Shards), shards.Layout.Router, nil
}

// assumedEntries is the limit on a bucket that a task reckons with when it has no server to ask.
func (f *Flags) assumedEntries() int {
	return min(keyspace.BucketEntries, *cmp.Or(f.Target.HashMaxListpackEntries, new(keyspace.BucketEntries)))
}

// shapeFor is the shape of a version with this many keys, whose buckets may have so many entries.
func (f *Flags) shapeFor(keys int64, entries int) (shape keyspace.Shape, err error) {
	if shape = f.shape(); !shape.Packed() {
		return shape, nil
	}
	if keys < 0 {
		return shape, fault.Usagef("--layout packed needs --expect-keys, about how many keys there will be, to size its buckets")
	}
	shape.Mod, _, err = f.modShards()
	shape.Buckets = keyspace.BucketsFor(keys, entries, shape.Mod)
	return shape, err
}

// assumeVersion is the version as the flags alone describe it.
func (f *Flags) assumeVersion(keys int64) (v *dataset.Version, err error) {
	v = &dataset.Version{Dataset: f.Dataset.Name, Label: cmp.Or(f.Dataset.Version, nextLabel)}
	if v.Shape, err = f.shapeFor(keys, f.assumedEntries()); err == nil {
		v.Space, err = keyspace.New(v.Dataset, v.Label, v.Shape)
	}
	return v, err
}

// JobShape is the shape that the mappers of a job will work out from the flags.
// It refuses one that the servers could not keep compact.
func (f *Flags) JobShape(ctx context.Context, servers *fleet.Fleet) (keyspace.Shape, error) {
	shape, err := f.shapeFor(f.expectedKeys(), f.assumedEntries())
	if err != nil || !shape.Packed() {
		return shape, err
	}
	limits, err := hashLimits(ctx, servers, servers.Layout().Shards)
	if err == nil && limits.HashEntries < f.assumedEntries() {
		err = fault.Usagef("the servers' hash-max-listpack-entries is %d, and mappers size buckets for %d "+
			"(raise the setting, or add --hash-max-listpack-entries %[1]d to the flags of the whole job)", limits.HashEntries, f.assumedEntries())
	}
	return shape, err
}

// hashLimits gives the lowest limits on hashes among some masters.
func hashLimits(ctx context.Context, servers *fleet.Fleet, shards []fleet.Shard) (lowest value.Limits, err error) {
	for i, shard := range shards {
		conn, err := servers.Dial(ctx, shard.Master)
		if err != nil {
			return lowest, err
		}
		settings, err := servers.Settings(ctx, conn)
		_ = conn.Close()
		if err != nil {
			return lowest, err
		}
		if i == 0 {
			lowest = settings.Limits
		}
		lowest.HashEntries = min(lowest.HashEntries, settings.Limits.HashEntries)
		lowest.HashValue = min(lowest.HashValue, settings.Limits.HashValue)
	}
	return lowest, nil
}

// keysToPack is the number of keys to size buckets for. Unless a flag tells, it takes a pass over the sources.
func (l *Load) keysToPack(ctx context.Context) (int64, error) {
	keys := l.flags.expectedKeys()
	if !l.flags.shape().Packed() || keys >= 0 {
		return keys, nil
	}
	if hasStream(l.sources) { // only in a dry run
		return 0, nil
	}
	shards, router, err := l.flags.modShards()
	if err != nil {
		return 0, err
	}
	// Under scheme mod every shard has as many buckets, but ids may favour one.
	counts := make([]int64, max(shards, 1))
	opts := l.Input.Options
	opts.OnReject, opts.Progress, opts.MaxBadRows = nil, nil, 1<<62 // the real pass reports them
	opts.Estimate = router == nil
	totals, err := row.Read(ctx, l.sources, opts, func(batch *value.Batch) error {
		for i := 0; router != nil && i < batch.Len(); i++ {
			counts[router.Shard(batch.At(i).Key)]++
		}
		return nil
	})
	if router == nil {
		return totals.Rows, err
	}
	return slices.Max(counts) * int64(len(counts)), err
}

func hasStream(sources []row.Source) bool {
	return slices.ContainsFunc(sources, func(s row.Source) bool { return s.Size < 0 })
}
