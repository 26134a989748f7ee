package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"shardload/internal/dataset"
	"shardload/internal/fleet"
)

// confirm waits until the online replicas of the registry's master have all that it has now.
func (r *Registry) confirm(ctx context.Context) error {
	shard := 0
	if r.fleet.Kind() == fleet.Cluster {
		shard = r.fleet.Layout().Router.Shard([]byte(dataset.RegistryKey(r.name)))
	}
	return r.awaitReplicas(ctx, shard, false)
}

// awaitAllReplicas waits until no replica that might serve a reader lacks anything that its master has now.
func (r *Registry) awaitAllReplicas(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	for shard := range r.fleet.Layout().Shards {
		tasks.Go(func() error { return r.awaitReplicas(ctx, shard, true) })
	}
	return tasks.Wait()
}

// awaitReplicas compares offsets, since WAIT speaks only for the connection that wrote.
func (r *Registry) awaitReplicas(ctx context.Context, index int, all bool) error {
	var goal fleet.Info
	giveUp := time.Now().Add(max(r.opts.RetryFor, time.Second))
	for rest := time.Millisecond; ; rest = min(2*rest, 4*poll) {
		shards := r.fleet.Layout().Shards
		shard := shards[min(index, len(shards)-1)]
		info, err := r.replication(ctx, shard.Master)
		if _, denied := errors.AsType[redis.Error](err); denied && !mayPass(err) {
			if all {
				r.opts.OnUnchecked("that the replicas of " + shard.Master + " have caught up (INFO is not allowed)")
			}
			return nil
		}
		if err == nil && info.Role == "slave" {
			err = fmt.Errorf("%s is not a master any more", shard.Master)
		}
		if err == nil {
			if info.ReplID != goal.ReplID {
				goal = info
			}
			if err = lagging(shard, info, goal.Offset, all); err == nil && all {
				err = r.absent(ctx, shard, info)
			}
			if err == nil {
				return nil
			}
			// A WAIT that cannot be met makes replicas report now, not at their next second.
			r.fleet.Client(shard.Master).Wait(ctx, len(info.Replicas)+1, time.Millisecond)
		} else {
			_, _ = r.fleet.Refresh(ctx) // the next round tells whether that helped
		}
		if fleet.Permanent(err) || time.Now().After(giveUp) {
			return fmt.Errorf("replicas have not caught up in %v: %w (--retry-for waits longer)", r.opts.RetryFor, err)
		}
		if err := fleet.Sleep(ctx, rest); err != nil {
			return err
		}
	}
}

func (r *Registry) replication(ctx context.Context, addr string) (fleet.Info, error) {
	text, err := r.fleet.Client(addr).Info(ctx, "replication").Result()
	return fleet.ParseInfo(text), err
}

func lagging(shard fleet.Shard, info fleet.Info, offset int64, all bool) error {
	for _, replica := range info.Replicas {
		if replica.Online && replica.Offset < offset {
			return fmt.Errorf("%s is %d bytes behind its master %s", replica.Addr, offset-replica.Offset, shard.Master)
		} else if !replica.Online && all {
			return fmt.Errorf("%s is still copying its master %s", replica.Addr, shard.Master)
		}
	}
	return nil
}

// absent finds too few replicas, or one that has lost its master and still answers readers.
func (r *Registry) absent(ctx context.Context, shard fleet.Shard, info fleet.Info) error {
	if least := r.opts.MinReplicas; least != nil && len(info.Replicas) < *least {
		return fmt.Errorf("%s has %d replicas online, and --min-replicas is %d", shard.Master, len(info.Replicas), *least)
	}
	if len(info.Replicas) >= len(shard.Replicas) {
		return nil
	}
	for _, addr := range shard.Replicas {
		if replica, err := r.replication(ctx, addr); err == nil && replica.Fields["master_link_status"] == "down" {
			return fmt.Errorf("%s answers readers, but has lost its link to its master %s", addr, shard.Master)
		}
	}
	return nil
}
