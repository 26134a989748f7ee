package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"shardload/internal/capacity"
	"shardload/internal/encode"
	"shardload/internal/fleet"
	"shardload/internal/group"
	"shardload/internal/job"
	"shardload/internal/value"
)

const (
	mostSwelling  = 32  // times its size in the spool that data takes on a server, at the very worst
	doubt         = 1.4 // the factor by which an estimate of memory may be wrong, with some to spare
	surveyTimeout = 2 * time.Second
)

// roomCheck weighs a spool against the masters' free memory.
type roomCheck struct {
	load    *job.Load
	spool   *group.Spool
	layout  *fleet.Layout
	masters []capacity.Master
}

// checkRoom refuses a load that clearly cannot fit. A sample may let a load pass, but only a count
// of every key refuses it. Whatever is in doubt is left to the writer, which stops at a full master.
func checkRoom(ctx context.Context, load *job.Load, spool *group.Spool) error {
	opts := load.Options
	// What a bounded merge keeps depends on the stored values.
	if load.Fleet == nil || opts.Mode == encode.Remove || opts.Mode == encode.Merge && opts.Bounds.Any() {
		return nil
	}
	c := roomCheck{load: load, spool: spool, layout: load.Fleet.Layout()}
	if !c.survey(ctx) {
		return nil
	}
	sample, spooled, err := c.tally(ctx, group.SampleShares, true)
	const scale = group.Shares / group.SampleShares
	fair := 2*scale*spooled >= spool.Size() // or it has missed some huge keys
	if err != nil || fair && c.refusal(sample, scale, false) == nil {
		return err
	}
	all, _, err := c.tally(ctx, group.Shares, false)
	if err != nil || c.refusal(all, 1, false) == nil {
		return err
	}
	if err := c.refusal(all, 1, true); err != nil {
		return err
	}
	if all, _, err = c.tally(ctx, group.Shares, true); err != nil {
		return err
	}
	return c.refusal(all, 1, false)
}

// survey asks the masters, and reports whether one of them may be short of room.
func (c *roomCheck) survey(ctx context.Context) (tight bool) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	c.masters = capacity.Survey(ctx, c.load.Fleet, c.layout, c.load.Options.Type)
	for i := range c.masters {
		m := &c.masters[i]
		room, known := m.Info.Room()
		if !known || room >= mostSwelling*c.spool.Size() || m.Info.Evicts() && c.load.Options.AllowEviction ||
			m.LearnLimits(ctx, c.load.Fleet, true) != nil || c.compresses(ctx, m) {
			m.Info = fleet.Info{}
		}
	}
	return slices.ContainsFunc(c.masters, func(m capacity.Master) bool { return m.Info.Capacity() > 0 })
}

// compresses reports whether a master may shrink the values by any amount.
func (c *roomCheck) compresses(ctx context.Context, m *capacity.Master) bool {
	const setting = "list-compress-depth"
	return m.Model.Type == value.List && c.load.Fleet.Client(m.Master).ConfigGet(ctx, setting).Val()[setting] != "0"
}

// tally adds up the first shares of the spool. It also gives the most that they can have taken there.
func (c *roomCheck) tally(ctx context.Context, shares int, lookUp bool) (tallies []*capacity.Tally, spooled int64, err error) {
	for i := range c.masters {
		tallies = append(tallies, c.masters[i].NewTally(c.load.Fleet, lookUp && !c.load.BeginsVersion()))
	}
	err = c.spool.EachIn(ctx, 0, shares, func(v value.Value) error {
		spooled += int64(len(v.Body) + v.Rows*(len(v.Key)+5))
		shard := c.layout.Router.Shard(v.Key)
		model := &c.masters[shard].Model
		tallies[shard].Add(ctx, v.Key, model.Bytes(model.Outline(v, c.load.Options.Expiry.Of(v) > 0)))
		return nil
	})
	for _, t := range tallies {
		t.Flush(ctx)
	}
	return tallies, spooled, err
}

// refusal names the first master that cannot take its tally times scale.
// With emptied, it assumes that the load replaces all that the master holds.
func (c *roomCheck) refusal(tallies []*capacity.Tally, scale float64, emptied bool) error {
	for i, t := range tallies {
		m := &c.masters[i]
		room, known := m.Info.Room()
		need, freed := t.Bytes*scale, min(t.Held*scale*doubt, float64(m.Info.UsedMemory))
		if c.load.Options.Mode == encode.Merge { // a stored value may win over the new one
			if need = t.Fresh * scale; emptied && m.Info.Keys() > 0 {
				continue
			}
		}
		if pending := m.Info.Fields["lazyfree_pending_objects"]; emptied || t.Blind || pending != "0" {
			freed = float64(m.Info.UsedMemory)
		}
		if !known || need/doubt <= max(float64(room)+freed, 0) || t.Held > 0 && need/doubt <= freed {
			continue
		}
		limit, fix := "maxmemory of "+memorySize(m.Info.MaxMemory), "raise maxmemory, add shards or load less"
		if m.Info.MaxMemory == 0 {
			limit, fix = "machine's "+memorySize(m.Info.SystemMemory), "add shards or memory, or load less"
		} else if m.Info.Evicts() {
			fix = "raise maxmemory, add shards, or give --allow-eviction to let it evict other keys"
		}
		return fmt.Errorf("%s would run out of memory, so nothing was written: the load needs about %s there, and %s of its %s is free (%s)",
			m.Master, memorySize(need), memorySize(room), limit, fix)
	}
	return nil
}

func memorySize[N int64 | float64](bytes N) string { return humanize.IBytes(uint64(max(bytes, 0))) }
