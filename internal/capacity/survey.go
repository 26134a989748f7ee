package capacity

import (
	"context"
	"fmt"
	"math"
	"sync"

	"shardload/internal/fleet"
	"shardload/internal/value"
)

// Master is what one shard's master says of its memory.
type Master struct {
	fleet.Shard
	Info  fleet.Info // empty if the server does not tell
	Model Model
	Err   error // why it could not be asked
}

// Survey asks all masters of a layout at once, in one round trip each.
func Survey(ctx context.Context, servers *fleet.Fleet, layout *fleet.Layout, t value.Type) []Master {
	masters := make([]Master, len(layout.Shards))
	var asking sync.WaitGroup
	for i, shard := range layout.Shards {
		m := &masters[i]
		m.Shard, m.Model = shard, Model{Type: t, Limits: value.DefaultLimits()}
		asking.Go(func() { m.Err = m.ask(ctx, servers) })
	}
	asking.Wait()
	return masters
}

func (m *Master) ask(ctx context.Context, servers *fleet.Fleet) error {
	if proxy, err := servers.Proxy(ctx, m.Master); err != nil || proxy {
		return err
	}
	conn, err := servers.Dial(ctx, m.Master)
	if err != nil {
		return err
	}
	defer conn.Close()
	replies, err := conn.Do(ctx, []string{"INFO"})
	if err != nil {
		return fmt.Errorf("asking %s about its memory: %w", m.Master, err)
	}
	m.Info = fleet.ParseInfo(replies[0].Text)
	m.Model.Lean = atLeast(m.Info.Version, 8, 2) || atLeast(m.Info.Fields["valkey_version"], 8, 1)
	return nil
}

func atLeast(version string, major, minor int) bool {
	var a, b int
	_, _ = fmt.Sscanf(version, "%d.%d", &a, &b) // what is no version is old
	return a > major || a == major && b >= minor
}

// LearnLimits gives the Model the server's limits. Where it hides them and hopeful is set, every
// collection is taken to be compact.
func (m *Master) LearnLimits(ctx context.Context, servers *fleet.Fleet, hopeful bool) error {
	conn, err := servers.Dial(ctx, m.Master)
	if err != nil {
		return err
	}
	defer conn.Close()
	settings, err := servers.Settings(ctx, conn)
	if m.Model.Limits = settings.Limits; settings.Hidden && hopeful {
		const all = math.MaxInt32
		m.Model.Limits = value.Limits{
			HashEntries: all, HashValue: all, SetEntries: all, SetValue: all, IntSetEntries: all,
			ZSetEntries: all, ZSetValue: all, ListSize: all,
		}
	}
	return err
}
