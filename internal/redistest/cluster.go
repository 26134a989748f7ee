package redistest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

const slotCount = 16384

// A Cluster is a running Redis Cluster. Its fields tell the roles at the start.
type Cluster struct {
	Addr     string               // of the first master, as a seed
	Masters  []*Server            // of N, number i has the slots from i×16384/N
	Replicas [][]*Server          // of each master
	Client   *redis.ClusterClient // follows redirects

	t T
}

// StartCluster starts masters with the given number of replicas each. It takes
// two seconds or more, for which a new master refuses writes.
//
// With replicas, the node timeout is two seconds, so that a failover is quick.
func StartCluster(t T, masters, replicas int, config ...string) *Cluster {
	t.Helper()
	defaults := []string{"cluster-enabled yes", "cluster-replica-validity-factor 0", "cluster-allow-replica-migration no"}
	if replicas > 0 {
		defaults = append(defaults, "cluster-node-timeout 2000")
	}
	password := setting(config, "requirepass")
	if password != "" {
		defaults = append(defaults, "masterauth "+password)
	}
	config = append(defaults, config...)

	c := &Cluster{t: t, Replicas: make([][]*Server, masters)}
	for i := range masters {
		master := Start(t, config...)
		master.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		addSlots := []any{"CLUSTER", "ADDSLOTS"}
		for slot := i * slotCount / masters; slot < (i+1)*slotCount/masters; slot++ {
			addSlots = append(addSlots, slot)
		}
		master.Do(addSlots...)
		c.Masters = append(c.Masters, master)
		for range replicas {
			c.Replicas[i] = append(c.Replicas[i], Start(t, config...))
		}
	}
	c.meet()
	c.replicate()
	for _, node := range c.Nodes() {
		node.await("cluster_state:ok", "CLUSTER", "INFO")
	}
	c.announceReplicas()

	c.Addr = c.Masters[0].Addr
	c.Client = redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: Addrs(c.Nodes()), Password: password, Protocol: 2, DisableIdentity: true, ReadTimeout: patience,
	})
	t.Cleanup(func() { _ = c.Client.Close() })
	return c
}

// meet introduces every pair, which is quicker than gossip.
func (c *Cluster) meet() {
	c.t.Helper()
	nodes := c.Nodes()
	for i, node := range nodes {
		for _, other := range nodes[:i] {
			node.Do("CLUSTER", "MEET", "127.0.0.1", other.clusterPort())
		}
	}
	for _, other := range nodes {
		id := other.NodeID()
		for _, node := range nodes {
			node.await(id, "CLUSTER", "NODES")
		}
	}
}

func (c *Cluster) replicate() {
	c.t.Helper()
	for i, master := range c.Masters {
		for _, replica := range c.Replicas[i] {
			replica.Do("CLUSTER", "REPLICATE", master.NodeID())
		}
	}
}

// announceReplicas waits until CLUSTER SLOTS lists every replica on every node.
// It leaves out those at offset 0, hence the write that changes nothing.
func (c *Cluster) announceReplicas() {
	c.t.Helper()
	for i, master := range c.Masters {
		for _, replica := range c.Replicas[i] {
			replica.await("master_link_status:up", "INFO", "replication")
			master.Do("FLUSHALL")
			master.AwaitReplica(replica)
		}
	}
	for _, replica := range slices.Concat(c.Replicas...) {
		id := replica.NodeID()
		for _, node := range c.Nodes() {
			node.await(id, "CLUSTER", "SLOTS")
		}
	}
}

// Nodes lists the masters, then the replicas.
func (c *Cluster) Nodes() []*Server {
	return slices.Concat(c.Masters, slices.Concat(c.Replicas...))
}

// CurrentMasters lists the running nodes that are masters now. None may be paused.
func (c *Cluster) CurrentMasters() []*Server {
	c.t.Helper()
	return slices.DeleteFunc(c.Nodes(), func(node *Server) bool {
		return !node.process.running() || node.Info("role") != "master"
	})
}

// Slot is the hash slot of key, as the server computes it.
func (c *Cluster) Slot(key string) int {
	c.t.Helper()
	slot, err := c.CurrentMasters()[0].Client.ClusterKeySlot(ctx, key).Result()
	must(c.t, err)
	return int(slot)
}

// Owner is the running master that claims slot.
func (c *Cluster) Owner(slot int) *Server {
	c.t.Helper()
	for _, master := range c.CurrentMasters() {
		ranges, err := master.Client.ClusterSlots(ctx).Result()
		must(c.t, err)
		for _, r := range ranges {
			if r.Start <= slot && slot <= r.End && r.Nodes[0].ID == master.NodeID() {
				return master
			}
		}
	}
	c.t.Fatalf("redistest: no running master claims slot %d", slot)
	return nil
}

// A Migration is a slot on its way, moved key by key as redis-cli --cluster reshard does.
// Until Finish, the source answers ASK for keys that it lacks.
type Migration struct {
	cluster  *Cluster
	slot     int
	from, to *Server
}

// MoveSlot moves a slot and its keys to another master.
func (c *Cluster) MoveSlot(slot int, to *Server) {
	c.t.Helper()
	c.BeginMove(slot, to).Finish()
}

// BeginMove marks a slot as migrating to another master, and moves no key yet.
func (c *Cluster) BeginMove(slot int, to *Server) *Migration {
	c.t.Helper()
	from := c.Owner(slot)
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.NodeID())
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", to.NodeID())
	return &Migration{cluster: c, slot: slot, from: from, to: to}
}

// MoveKeys moves up to limit keys, and returns how many it found.
func (m *Migration) MoveKeys(limit int) int {
	t := m.cluster.t
	t.Helper()
	keys, err := m.from.Client.ClusterGetKeysInSlot(ctx, m.slot, limit).Result()
	must(t, err)
	if len(keys) == 0 {
		return 0
	}
	migrate := []any{"MIGRATE", "127.0.0.1", m.to.clusterPort(), "", 0, patience.Milliseconds()}
	if password := setting(m.to.config, "requirepass"); password != "" {
		migrate = append(migrate, "AUTH", password)
	}
	migrate = append(migrate, "KEYS")
	for _, key := range keys {
		migrate = append(migrate, key)
	}
	m.from.Do(migrate...)
	return len(keys)
}

// Finish moves the remaining keys and tells every master of the new owner.
func (m *Migration) Finish() {
	m.cluster.t.Helper()
	for m.MoveKeys(1000) > 0 {
	}
	id := m.to.NodeID()
	for _, master := range append([]*Server{m.to, m.from}, m.cluster.CurrentMasters()...) {
		master.Do("CLUSTER", "SETSLOT", m.slot, "NODE", id)
	}
	// The new owner has announced a higher epoch together with all its slots. Were that to arrive after one
	// of them has moved on, the slot would return to it, and the receiver would delete the keys.
	for _, master := range m.cluster.CurrentMasters() {
		Eventually(m.cluster.t, func() error {
			if known, latest := master.epochOf(id), m.to.epochOf(id); known != latest {
				return fmt.Errorf("%s has epoch %s for %s, not %s", master.Addr, known, m.to.Addr, latest)
			}
			return nil
		})
	}
}

// epochOf is a node's configuration epoch, as this server knows it.
func (s *Server) epochOf(id string) string {
	for line := range strings.Lines(s.text("CLUSTER", "NODES")) {
		if fields := strings.Fields(line); fields[0] == id {
			return fields[6]
		}
	}
	return ""
}

// NodeID is the server's name in its Cluster.
func (s *Server) NodeID() string {
	s.t.Helper()
	return s.text("CLUSTER", "MYID")
}

func (s *Server) clusterPort() int {
	if setting(s.config, "tls-cluster") == "yes" {
		return s.tlsPort
	}
	return s.Port
}

// Addrs lists the address of each server.
func Addrs(servers []*Server) []string {
	addrs := make([]string, len(servers))
	for i, s := range servers {
		addrs[i] = s.Addr
	}
	return addrs
}
