// Package compare checks what the servers hold against what a load of some input would have left.
package compare

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"shardload/internal/encode"
	"shardload/internal/fleet"
	"shardload/internal/group"
	"shardload/internal/keyspace"
	"shardload/internal/readback"
	"shardload/internal/scan"
	"shardload/internal/value"
)

// Options say how the input was loaded, and where to look.
type Options struct {
	Encode     encode.Options // as for the users' keys, also if they are packed
	Expiry     value.Expiry
	Space      *keyspace.Space // nil for keys written in place
	OnReplicas bool            // every replica is checked, and no master
	Scan       scan.Options    // for its patience, memory and folder
	// Census, if set, makes extra keys count. It is told of each stored key of the input.
	Census  *scan.Census
	Checked *atomic.Int64 // if set, counts the input's keys as they are checked
}

// Run checks each whole value of input.
func Run(ctx context.Context, f *fleet.Fleet, input scan.Source, opts Options) (Outcome, error) {
	layout := f.Layout()
	places, err := replicasToCheck(layout, opts.OnReplicas)
	if err != nil {
		return Outcome{}, err
	}
	t := &tally{Examples: []Problem{}}
	checkers := make([]*checker, len(layout.Shards))
	for i := range checkers {
		checkers[i] = newChecker(f, &opts, places[i], t)
		defer checkers[i].close()
	}
	check := func(shard int, batch *value.Batch) error { return checkers[shard].check(ctx, batch) }
	if err := scan.Deal(ctx, layout, stored(input, &opts), check); err != nil || opts.Census == nil {
		return t.Outcome, err
	}
	for _, replica := range slices.MaxFunc(places, func(a, b []int) int { return len(a) - len(b) }) {
		if err := opts.Census.Scan(ctx, f, replica); err != nil {
			return t.Outcome, err
		}
	}
	if opts.packed() { // a bucket that should be empty
		err = scan.Deal(ctx, layout, opts.Census.Extra, check)
		return t.Outcome, err
	}
	err = opts.Census.Extra(ctx, func(v value.Value) error {
		t.add(0, Problem{Kind: Extra, Key: string(opts.usersKey(v.Key))})
		return nil
	})
	return t.Outcome, err
}

// replicasToCheck gives the values of scan.Options.Replica for each shard.
func replicasToCheck(layout *fleet.Layout, onReplicas bool) ([][]int, error) {
	places := make([][]int, len(layout.Shards))
	for i, shard := range layout.Shards {
		switch {
		case !onReplicas:
			places[i] = []int{0}
		case len(shard.Replicas) == 0:
			return nil, fmt.Errorf("--on-replicas: no replica of %s is known", shard.Master)
		default:
			for n := range shard.Replicas {
				places[i] = append(places[i], n+1)
			}
		}
	}
	return places, nil
}

func (o *Options) packed() bool { return o.Space != nil && o.Space.Packed() }

func (o *Options) usersKey(key []byte) []byte {
	if o.Space != nil {
		key, _ = o.Space.Cut(key)
	}
	return key
}

// stored gives the input under its stored keys, a packed one as buckets. Values stay uncompressed.
func stored(input scan.Source, opts *Options) scan.Source {
	return func(ctx context.Context, sink group.Sink) error {
		var key []byte
		expect := func(v value.Value) error {
			if opts.Census != nil {
				if err := opts.Census.Expect(v.Key); err != nil {
					return err
				}
			}
			return sink(v)
		}
		if !opts.packed() {
			return input(ctx, func(v value.Value) error {
				if v.TTL = opts.Expiry.Of(v); opts.Space != nil {
					key = opts.Space.AppendKey(key[:0], v.Key)
					v.Key = key
				}
				return expect(v)
			})
		}
		buckets := group.NewSpool(group.Options{Joining: group.Joining{Type: value.Hash}, Memory: opts.Scan.Memory / 2, TempDir: opts.Scan.TempDir})
		defer buckets.Close()
		var folder value.Folder
		var body []byte
		err := input(ctx, func(v value.Value) error {
			opts.Encode.Arrange(&folder, v)
			key = opts.Space.AppendKey(key[:0], v.Key)
			body = value.AppendElement(value.AppendElement(body[:0], v.Key), folder.Name(folder.Entries[0]))
			return buckets.Add(value.Value{Key: key, Body: body, Len: 1, TTL: opts.Expiry.Of(v)})
		})
		if err != nil {
			return err
		}
		return buckets.Each(ctx, expect)
	}
}

// checker checks the keys of one shard on each of its servers.
type checker struct {
	opts     *Options
	readers  []*readback.Reader
	tally    *tally
	keys     [][]byte
	problems []Problem // of one batch
	folder   value.Folder
	want     []entry
	got      []entry
	plain    []byte
}

func newChecker(f *fleet.Fleet, opts *Options, replicas []int, t *tally) *checker {
	c := &checker{opts: opts, tally: t}
	read := readback.Options{Type: opts.Encode.Type, OnlyType: true, RetryFor: opts.Scan.RetryFor}
	if opts.packed() {
		read.Type = value.Hash
	}
	for _, read.Replica = range replicas {
		c.readers = append(c.readers, readback.New(f, read))
	}
	return c
}

func (c *checker) close() {
	for _, reader := range c.readers {
		reader.Close()
	}
}

func (c *checker) check(ctx context.Context, batch *value.Batch) error {
	c.keys, c.problems = c.keys[:0], c.problems[:0]
	checked := int64(0)
	for i := range batch.Len() {
		v := batch.At(i)
		if c.keys = append(c.keys, v.Key); c.opts.packed() {
			checked += int64(v.Len)
		} else {
			checked++
		}
	}
	for _, reader := range c.readers {
		err := reader.Read(ctx, c.keys, func(i int, got readback.Found) error {
			if c.opts.packed() {
				c.checkBucket(batch.At(i), got)
			} else {
				c.checkKey(batch.At(i), got)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if c.opts.Checked != nil {
		c.opts.Checked.Add(checked)
	}
	c.tally.add(checked, c.problems...)
	return nil
}
