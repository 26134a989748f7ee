package scan

import (
	"context"

	"golang.org/x/sync/errgroup"

	"shardload/internal/fleet"
	"shardload/internal/group"
	"shardload/internal/value"
)

// dealtBytes ends a batch of large values early.
const dealtBytes = 256 << 10

// Source hands values to a sink, as a Spool's Each does.
type Source func(context.Context, group.Sink) error

// Deal sorts values into batches by shard. It visits those of one shard one at a time, and those of
// different shards concurrently.
func Deal(ctx context.Context, layout *fleet.Layout, from Source, visit func(shard int, batch *value.Batch) error) error {
	tasks, ctx := errgroup.WithContext(ctx)
	open, queues := make([]value.Batch, len(layout.Shards)), make([]chan value.Batch, len(layout.Shards))
	for shard := range queues {
		queues[shard] = make(chan value.Batch, 1)
		tasks.Go(func() error {
			for batch := range queues[shard] {
				if err := visit(shard, &batch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	send := func(shard int) error {
		select {
		case queues[shard] <- open[shard]:
			open[shard] = value.Batch{}
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	tasks.Go(func() error {
		err := from(ctx, func(v value.Value) error {
			shard := layout.Router.Shard(v.Key)
			if open[shard].Append(v); open[shard].Len() < PageSize && open[shard].Size() < dealtBytes {
				return nil
			}
			return send(shard)
		})
		for shard, queue := range queues {
			if err == nil && open[shard].Len() > 0 {
				err = send(shard)
			}
			close(queue)
		}
		return err
	})
	return tasks.Wait()
}

// dealPages visits the values' keys as Each would.
func dealPages(ctx context.Context, layout *fleet.Layout, replica int, from Source, visit Visitor) error {
	return Deal(ctx, layout, from, func(shard int, batch *value.Batch) (err error) {
		page := Page{Shard: shard, Keys: make([][]byte, batch.Len())}
		if page.Addr, err = Server(layout.Shards[shard], replica); err != nil {
			return err
		}
		for i := range page.Keys {
			page.Keys[i] = batch.At(i).Key
		}
		return visit(page)
	})
}
