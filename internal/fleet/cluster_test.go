package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"shardload/internal/redistest"
	"shardload/internal/route"
)

func masters(layout *Layout) (addrs []string) {
	for _, shard := range layout.Shards {
		addrs = append(addrs, shard.Master)
	}
	return addrs
}

// awaitMasters refreshes until the layout has these masters, in this order.
func awaitMasters(t *testing.T, f *Fleet, want ...string) (layout *Layout) {
	t.Helper()
	redistest.Eventually(t, func() (err error) {
		if layout, err = f.Refresh(t.Context()); err == nil && !slices.Equal(masters(layout), want) {
			err = fmt.Errorf("the masters are %v, want %v", masters(layout), want)
		}
		return err
	})
	return layout
}

func TestCompatCluster(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, 3, 1, "requirepass "+secret)
	var want []Shard
	for i, slots := range []int{5461, 5461, 5462} {
		want = append(want, Shard{c.Masters[i].Addr, c.Masters[i].Addr, redistest.Addrs(c.Replicas[i]), slots})
	}
	password := writeFile(t, secret)
	f := open(t, Options{Redis: unusedAddr(t) + "," + c.Replicas[1][0].Addr, PasswordFile: password})
	equal(t, f.Kind(), Cluster)
	equal(t, f.Layout().Shards, want)
	write(t, f)
	equal(t, len(c.Snapshot()), 2)
	checkPubSub(t, open(t, Options{Redis: c.Addr, PasswordFile: password}))
	wantOpenError(t, Options{Redis: c.Addr + "/1", PasswordFile: password}, usage, c.Addr+" does not allow database 1: ERR ... (on a Cluster, use database 0)")

	c.Masters[0].Do("ACL", "SETUSER", "least", "on", ">"+secret, "-@all", "+cluster|slots")
	equal(t, open(t, Options{Redis: "redis://least@" + c.Addr, PasswordFile: password}).Layout().Shards, want)
	c.Masters[0].Do("ACL", "SETUSER", "least", "-@all")
	wantOpenError(t, Options{Redis: "redis://least@" + c.Addr, PasswordFile: password}, permanent,
		c.Addr+" does not say who owns the slots of its Cluster: NOPERM ... (allow CLUSTER SLOTS)")
	if !strings.HasPrefix(c.Masters[0].Info("redis_version"), "6.") {
		c.Masters[0].Do("ACL", "SETUSER", "least", "+cluster|shards")
		equal(t, masters(open(t, Options{Redis: "redis://least@" + c.Addr, PasswordFile: password}).Layout()), redistest.Addrs(c.Masters))
	}

	before := f.Layout()
	c.MoveSlot(0, c.Masters[2])
	layout := awaitMasters(t, f, want[2].Master, want[0].Master, want[1].Master)
	equal(t, []int{layout.ShardOfSlot(0), layout.ShardOfSlot(1), layout.ShardOfSlot(route.Slots - 1), layout.Shards[0].Slots}, []int{0, 1, 0, 5463})
	equal(t, before.Shards, want)
	check(t, f.Home().Set(t.Context(), route.Tag(0), "moved", 0).Err())
}

func TestClusterRefreshOutlivesTheSeed(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, 3, 1)
	f := open(t, Options{Redis: c.Addr})
	c.Masters[0].Kill()
	awaitMasters(t, f, c.Replicas[0][0].Addr, c.Masters[1].Addr, c.Masters[2].Addr)
	for _, node := range c.Nodes()[1:5] {
		node.Pause()
	}
	var group errgroup.Group
	for range 8 {
		group.Go(func() error { _, err := f.Refresh(t.Context()); return err })
	}
	check(t, group.Wait())
	equal(t, open(t, Options{Redis: strings.Join(redistest.Addrs(c.Nodes()), ",")}).Kind(), Cluster)
}

func TestCompatClusterEndpoints(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, 2, 0)
	byName := func(server *redistest.Server) string { return fmt.Sprint("localhost:", server.Port) }
	seed, other := c.Masters[0], c.Masters[1]
	f := open(t, Options{Redis: byName(seed)})
	equal(t, masters(f.Layout()), redistest.Addrs(c.Masters))
	if strings.HasPrefix(seed.Info("redis_version"), "6.") {
		return // it announces only IP addresses
	}
	redirect := func() string {
		replies, err := dial(t, f, seed.Addr).Do(t.Context(), []string{"GET", route.Tag(route.Slots - 1)})
		check(t, err)
		addr, _ := RedirectTarget(byName(seed), replies[0].Err)
		return addr
	}
	seed.Do("CONFIG", "SET", "cluster-preferred-endpoint-type", "unknown-endpoint")
	equal(t, masters(open(t, Options{Redis: byName(seed)}).Layout()), []string{byName(seed), byName(other)})
	equal(t, redirect(), byName(other))
	check(t, f.Home().Ping(t.Context()).Err())
	c.MoveSlot(1, other)
	check(t, f.Home().Set(t.Context(), route.Tag(1), "redirected", 0).Err())

	seed.Do("CONFIG", "SET", "cluster-preferred-endpoint-type", "hostname", "cluster-announce-hostname", "localhost")
	f = open(t, Options{Redis: seed.Addr})
	equal(t, masters(f.Layout()), []string{byName(seed), other.Addr})
	equal(t, redirect(), "")
	write(t, f)
}

// startLoneNode is a Cluster of one, which does not know its own address.
func startLoneNode(t *testing.T, slots int, config ...string) *redistest.Server {
	node := redistest.Start(t, append(config, "cluster-enabled yes")...)
	check(t, node.Client.ClusterAddSlotsRange(t.Context(), 0, slots-1).Err())
	return node
}

func TestCompatClusterOfOne(t *testing.T) {
	t.Parallel()
	node := startLoneNode(t, 100)
	wantOpenError(t, Options{Redis: node.Addr}, passing,
		"the Cluster is incomplete: "+node.Addr+" knows no master for slot 100 (redis-cli --cluster check shows more)")
	check(t, node.Client.ClusterAddSlotsRange(t.Context(), 100, route.Slots-1).Err())
	f := open(t, Options{Redis: node.Addr})
	equal(t, f.Layout().Shards, []Shard{{node.Addr, node.Addr, []string{}, route.Slots}})
}
