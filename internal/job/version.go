package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"shardload/internal/dataset"
	"shardload/internal/dataset/registry"
	"shardload/internal/fault"
	"shardload/internal/group"
	"shardload/internal/report"
	"shardload/internal/value"
)

// repeatsMemory holds the keys of plain string rows, before spilling.
const repeatsMemory = 24 << 20

// attempt is what a Load keeps while it writes to a version of a dataset.
type attempt struct {
	hold    *registry.Hold
	receipt registry.Receipt
	added   bool
	tail    bool         // the last key of plain rows has been written
	repeats *group.Spool // the keys so far, where one may come again
	folder  value.Folder
	packing packing
}

// BeginsVersion reports whether the load is a whole job, which begins its version and may publish it.
func (l *Load) BeginsVersion() bool {
	return l.sources != nil && l.flags.Dataset.Name != "" && !l.flags.Incremental() && l.flags.Tasks.Part.Count == 0
}

// previewVersion gives a dry run the keys that a real one would write.
func (l *Load) previewVersion(ctx context.Context) error {
	if l.Version == nil {
		keys, err := l.keysToPack(ctx)
		if err == nil {
			l.Version, err = l.flags.assumeVersion(max(keys, 0))
		}
		if err != nil {
			return err
		}
	}
	l.Input.storeIn(l.Version.Space)
	return nil
}

// enterVersion finds or begins the version, checks the flags against it, and takes a hold on it.
func (l *Load) enterVersion(ctx context.Context) (err error) {
	if l.Registry, err = l.flags.Registry(ctx, l.Fleet, l.console); err != nil {
		return err
	}
	a := new(attempt)
	if l.flags.shape().Packed() && !l.flags.Incremental() {
		shards := l.Fleet.Layout().Shards
		if !l.BeginsVersion() { // a task may have no need of the others
			shards = shards[l.Task.Index*len(shards)/max(l.Task.Count, 1):][:1]
		}
		if a.packing.limits, err = hashLimits(ctx, l.Fleet, shards); err != nil {
			a.packing.limits = value.DefaultLimits() // the writer waits for that master, or reports it
		}
	}
	hold := l.Registry.HoldToLoad
	switch {
	case l.flags.Incremental():
		hold, err = l.Registry.HoldToChange, l.checkScheme()
	case l.BeginsVersion():
		err = l.beginVersion(ctx, a.packing.limits.HashEntries)
	default:
		err = l.joinVersion(ctx)
	}
	if err == nil {
		a.hold, err = hold(ctx, l.Version)
	}
	if err != nil {
		return err
	}
	l.attempt = a
	l.Input.storeIn(l.Version.Space)
	if l.plain() && !l.flags.Incremental() && !l.flags.NeedsWholeKeys() {
		a.repeats = group.NewSpool(group.Options{Joining: group.Joining{Type: value.List}, Memory: repeatsMemory, TempDir: l.flags.Care.TempDir})
	}
	return nil
}

// plain reports whether values come straight from a stream of rows, which may repeat a key or be cut off.
func (l *Load) plain() bool { return l.sources == nil && !l.Options.SlotOrder }

func (l *Load) beginVersion(ctx context.Context, bucketEntries int) error {
	keys, err := l.keysToPack(ctx)
	if err != nil {
		return err
	}
	shape, err := l.flags.shapeFor(keys, bucketEntries)
	if err == nil {
		l.Version, err = l.Registry.Begin(ctx, l.flags.Dataset.Version, dataset.Record{Shape: shape})
	}
	return err
}

func (l *Load) joinVersion(ctx context.Context) (err error) {
	if l.Version, err = l.Registry.Find(ctx, l.flags.Dataset.Version); err != nil {
		return err
	}
	if err := l.flags.checkShape(l.Version); err != nil {
		return err
	}
	if l.Version.Packed() && (l.plain() || l.sources != nil && l.Task.Count > 1) {
		return fault.Usagef("--layout packed needs all keys of a bucket together, and plain rows scatter them: " +
			"put the partitioner before reducer, or give all rows to one \"loader load\"")
	}
	return l.checkScheme()
}

func (l *Load) checkScheme() error {
	shards, _, err := l.flags.modShards()
	if err == nil && l.Version.Packed() && shards != l.Version.Mod {
		return fault.Usagef("%v was packed for another --shards file: its scheme or its number of shards has changed", l.Version)
	}
	return err
}

// admit checks and counts a value that is about to be written to the version.
func (l *Load) admit(v value.Value) (skip bool, err error) {
	a := l.attempt
	if err := l.checkPlace(v); err != nil {
		return false, err
	}
	if a.added = true; l.flags.Incremental() {
		return false, nil
	}
	l.count(v)
	if a.repeats != nil {
		err = a.repeats.Add(value.Value{Key: v.Key})
	}
	if err == nil && l.plain() && l.Input.ended {
		addr := l.Fleet.Layout().Shards[l.Fleet.Layout().Router.Shard(v.Key)].Master
		skip, err = l.markTail(l.Fleet.Client(addr).Exists(a.hold.Context(), string(v.Key)).Val() == 1)
		a.tail = !skip
	}
	return skip, err
}

// count adds what the servers will hold of v to the receipt.
func (l *Load) count(v value.Value) {
	a, keys, entries := l.attempt, 1, v.Len
	switch {
	case l.Version.Packed():
		a.folder.Fold(value.Hash, v)
		a.packing.add(&a.folder)
		keys, entries = len(a.folder.Entries), 0
	case l.Version.Type == value.String:
		entries = 0
	case entries == 0: // --min-score left nothing
		return
	}
	a.receipt.Stored++
	a.receipt.Keys += int64(keys)
	a.receipt.Entries += int64(entries)
	if ttl := l.Options.Expiry.Of(v); ttl > 0 {
		a.receipt.Expiring.Add(ttl)
	}
}

func (l *Load) markTail(canSkip bool) (skip bool, err error) {
	return l.attempt.hold.MarkTail(l.Task.Index, max(l.Task.Count, 1), l.Input.Totals.Rows, canSkip)
}

// checkPlace refuses a value that a partitioner made for another version, or for other buckets.
func (l *Load) checkPlace(v value.Value) error {
	rest, ok := l.Version.Space.Cut(v.Key)
	if !ok {
		return fault.Inputf("key %s does not belong to %v: it was routed for another (run the whole job again)", fault.Quote(v.Key), l.Version)
	}
	if !l.Version.Packed() || v.Len == 0 {
		return nil
	}
	field, _ := value.NextElement(v.Body)
	if bucket, _ := strconv.ParseUint(string(rest), 10, 64); bucket != l.Version.Space.Bucket(field) {
		return fault.Usagef("key %s was routed for other buckets than the %d of %v (give \"loader begin\" and the partitioner "+
			"the same --expect-keys and --hash-max-listpack-entries)", fault.Quote(field), l.Version.Buckets, l.Version)
	}
	return nil
}

// leaveVersion ends the attempt, after the writer has closed. If err is nil it stores the receipt.
func (l *Load) leaveVersion(ctx context.Context, err error) error {
	a := l.attempt
	if a.repeats != nil {
		defer a.repeats.Close()
	}
	if lost := context.Cause(a.hold.Context()); lost != nil && err != nil {
		err = lost
	}
	if a.tail {
		_, markErr := l.markTail(false)
		err = cmp.Or(err, markErr)
	}
	if err == nil && l.flags.Incremental() {
		err = a.hold.Confirm()
	} else if err == nil {
		err = l.storeReceipt(ctx)
	}
	if err == nil && l.BeginsVersion() {
		return l.publish(ctx)
	}
	a.hold.Release()
	var tidyErr error
	switch {
	case err == nil || ctx.Err() != nil:
	case a.added && errors.Is(err, registry.ErrRetired):
		tidyErr = l.Registry.SweepStrays(ctx, l.Version)
	case a.added && l.BeginsVersion():
		l.console.Notef("%v is incomplete, and readers do not see it: the next load, or \"loader retire\", removes it", l.Version)
	case l.BeginsVersion():
		tidyErr = l.Registry.Unbegin(ctx, a.hold)
	}
	if tidyErr != nil {
		l.console.Notef("%v", tidyErr)
	}
	return err
}

func (l *Load) storeReceipt(ctx context.Context) error {
	a := l.attempt
	if a.repeats != nil {
		var keys int64
		if err := a.repeats.Each(ctx, func(value.Value) error { keys++; return nil }); err != nil {
			return err
		}
		a.receipt.Keys, a.receipt.Stored = keys, keys
	}
	for _, note := range a.packing.advice() {
		l.console.Notef("%s", note)
	}
	a.receipt.Partition, a.receipt.Partitions, a.receipt.Rows = l.Task.Index, max(l.Task.Count, 1), l.Input.Totals.Rows
	a.receipt.Absent = l.Input.Absent
	return a.hold.Store(a.receipt)
}

// publish hands the load's hold over, so that the version is never without one.
func (l *Load) publish(ctx context.Context) (err error) {
	defer l.attempt.hold.Release()
	l.Switch, err = l.Registry.Publish(ctx, l.Version.Label, registry.Demands{AllowShrink: l.AllowShrink, Sealed: l.attempt.hold.Release})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w; it stays until the next load, for \"loader publish --dataset-version %s\"", err, l.Version.Label)
	}
	return err
}

// describeVersion adds the version to a receipt.
func (l *Load) describeVersion(receipt *report.Receipt) {
	receipt.Dataset, receipt.Version, receipt.Published = l.Version.Dataset, l.Version.Label, l.Switch.To != nil
	if l.Version.Packed() {
		receipt.Buckets, receipt.Keys = receipt.Keys, l.Written().Rows
	}
	if l.attempt != nil && l.attempt.receipt.Partitions > 0 {
		receipt.Keys = l.attempt.receipt.Keys
	}
}
