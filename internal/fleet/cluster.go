package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"shardload/internal/resp"
	"shardload/internal/route"
)

var (
	clusterSlots = []string{"CLUSTER", "SLOTS"}
	errUncovered = errors.New("the Cluster is incomplete")
)

// slotRange is a run of slots and the servers that hold it, the master first.
type slotRange struct {
	first, last int64
	addrs       []string
}

func (f *Fleet) refreshCluster(ctx context.Context) (*Layout, error) {
	addrs := slices.Clone(f.seeds)
	for _, shard := range f.Layout().Shards {
		addrs = append(append(addrs, shard.Master), shard.Replicas...)
	}
	slices.Sort(addrs)
	addrs = slices.Compact(addrs)
	// In a new order each time, so that a node with a stale view is not always the one believed.
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	ask := func(ctx context.Context, addr string) (*Layout, error) {
		replies, err := f.ask(ctx, addr, f.login, clusterSlots)
		if err != nil {
			return nil, err
		}
		return f.clusterLayout(ctx, addr, replies[0])
	}
	// An undisturbed load refreshes once, at its end, and should not connect to masters that it never needed.
	if !f.refreshed.Swap(true) {
		briefly, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if layout, err := ask(briefly, f.seeds[0]); err == nil {
			return layout, nil
		}
	}
	return firstAnswer(ctx, addrs, ask)
}

// clusterLayout reads the reply of the node at from to CLUSTER SLOTS. That command comes first
// because every version has it, and it gives the port, TLS or plain, that suits the connection.
func (f *Fleet) clusterLayout(ctx context.Context, from string, slots resp.Reply) (*Layout, error) {
	if slots.Err == "" {
		return layoutOf(from, parseSlots(from, slots))
	}
	if !denied(slots.Err) {
		return nil, fmt.Errorf("%s is not ready: %w", from, slots.Err)
	}
	replies, err := f.ask(ctx, from, f.login, []string{"CLUSTER", "SHARDS"})
	if err != nil {
		return nil, err
	}
	if replies[0].Err != "" {
		return nil, Permanentf("%s does not say who owns the slots of its Cluster: %w (allow CLUSTER SLOTS)", from, slots.Err)
	}
	return layoutOf(from, parseShards(from, replies[0], f.login.tls))
}

// parseSlots reads [[first, last, [endpoint, port, id, [name, value...]]...]...].
func parseSlots(from string, reply resp.Reply) (ranges []slotRange) {
	for _, entry := range reply.Array {
		if len(entry.Array) < 3 {
			continue
		}
		run := slotRange{first: entry.Array[0].Int, last: entry.Array[1].Int}
		for _, node := range entry.Array[2:] {
			var parts [4]resp.Reply
			copy(parts[:], node.Array)
			run.addrs = append(run.addrs, nodeAddr(from, parts[0].Text, fields(parts[3])["ip"].Text, parts[1].Int))
		}
		ranges = append(ranges, run)
	}
	return ranges
}

// parseShards reads [[slots, [first, last...], nodes, [[name, value...]...]]...].
func parseShards(from string, reply resp.Reply, secure bool) (ranges []slotRange) {
	for _, entry := range reply.Array {
		shard, addrs := fields(entry), []string{""}
		for _, member := range shard["nodes"].Array {
			node := fields(member)
			port := node["port"].Int
			if secure {
				port = cmp.Or(node["tls-port"].Int, port)
			}
			addr, online := nodeAddr(from, node["endpoint"].Text, node["ip"].Text, port), node["health"].Text == "online"
			switch isMaster := node["role"].Text == "master"; {
			case isMaster && (online || addrs[0] == ""): // a failed master may be listed beside its successor
				addrs[0] = addr
			case !isMaster && online:
				addrs = append(addrs, addr)
			}
		}
		for ends := shard["slots"].Array; len(ends) >= 2; ends = ends[2:] {
			ranges = append(ranges, slotRange{ends[0].Int, ends[1].Int, addrs})
		}
	}
	return ranges
}

// nodeAddr is empty if the node has no address. The endpoint "?" stands for a missing host name.
func nodeAddr(from, endpoint, ip string, port int64) string {
	if endpoint == "?" {
		endpoint = ip // empty only for a node that has met no other, and so is the one asked
	}
	if endpoint == "" && port == 0 {
		return ""
	}
	return announced(from, endpoint, strconv.FormatInt(port, 10))
}

func layoutOf(from string, ranges []slotRange) (*Layout, error) {
	slices.SortFunc(ranges, func(a, b slotRange) int { return cmp.Compare(a.first, b.first) })
	table, shardOf := new(route.SlotTable), map[string]int{}
	layout := &Layout{Router: table}
	var next int64
	for _, run := range ranges {
		master := run.addrs[0]
		if run.first != next || run.last >= route.Slots || master == "" {
			break
		}
		shard, seen := shardOf[master]
		if !seen {
			shard = len(layout.Shards)
			shardOf[master] = shard
			replicas := slices.DeleteFunc(slices.Clone(run.addrs[1:]), func(addr string) bool { return addr == "" })
			slices.Sort(replicas)
			layout.Shards = append(layout.Shards, Shard{Name: master, Master: master, Replicas: replicas})
		}
		for ; next <= run.last; next++ {
			table[next] = uint16(shard)
			layout.Shards[shard].Slots++
		}
	}
	if next < route.Slots {
		return nil, fmt.Errorf("%w: %s knows no master for slot %d (redis-cli --cluster check shows more)", errUncovered, from, next)
	}
	return layout, nil
}
