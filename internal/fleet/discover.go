package fleet

import (
	"context"
	"fmt"

	"shardload/internal/fault"
	"shardload/internal/resp"
)

// discover tells a Cluster from a standalone server, by the first seed that answers.
func (f *Fleet) discover(ctx context.Context) (Kind, *Layout, error) {
	layout, err := firstAnswer(ctx, f.seeds, f.discoverAt)
	switch {
	case err != nil:
		return 0, nil, err
	case layout.Shards[0].Slots > 0 && f.login.db != 0: // Valkey 9 can be set to allow it
		return 0, nil, fault.Usagef("--redis names database %d, but on a Cluster only database 0 can be used", f.login.db)
	case layout.Shards[0].Slots > 0:
		return Cluster, layout, nil
	case len(f.seeds) > 1:
		return 0, nil, severalServers(layout.Shards[0].Master)
	}
	return Standalone, layout, nil
}

func severalServers(addr string) error {
	return fault.Usagef("--redis lists several servers, but %s is not part of a Cluster "+
		"(to spread keys over separate servers, list them in a --shards file)", addr)
}

func (f *Fleet) discoverAt(ctx context.Context, addr string) (*Layout, error) {
	// No ACL can deny HELLO, but some services lack it, so each of the three can stand in for another.
	replies, proxy, err := f.askUnlessProxy(ctx, addr, []string{"HELLO", "2"}, []string{"INFO", "replication"}, clusterSlots)
	if err != nil {
		return nil, err
	}
	shard := Shard{Name: addr, Master: addr}
	if proxy {
		return singleShard(shard), nil
	}
	hello, info, slots := fields(replies[0]), ParseInfo(replies[1].Text), replies[2]
	switch mode := hello["mode"].Text; {
	case replies[1].Array != nil:
		return nil, fmt.Errorf("%s is not a Redis server: %w", addr, resp.ErrProtocol)
	case mode == "sentinel":
		return nil, fault.Usagef("%s is a Sentinel: add --sentinel with the name of the master", addr)
	case mode == "cluster", slots.Err == "":
		return f.clusterLayout(ctx, addr, slots)
	case mode == "" && !denied(slots.Err):
		return nil, fmt.Errorf("%s is not ready: %w", addr, slots.Err)
	case len(f.seeds) > 1:
		return nil, severalServers(addr)
	case info.Role == "slave":
		master := announced(addr, info.Fields["master_host"], info.Fields["master_port"])
		return nil, Permanentf("%s is a replica: give its master, %s", addr, master)
	case hello["role"].Text == "replica":
		return nil, Permanentf("%s is a replica: give its master", addr)
	}
	shard.Replicas = append(shard.Replicas, info.OnlineReplicas(addr)...)
	return singleShard(shard), nil
}

// fields reads an array of names and values in turn.
func fields(reply resp.Reply) map[string]resp.Reply {
	named := make(map[string]resp.Reply, len(reply.Array)/2)
	for i := 0; i+1 < len(reply.Array); i += 2 {
		named[reply.Array[i].Text] = reply.Array[i+1]
	}
	return named
}
