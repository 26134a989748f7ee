package fleet

import (
	"net"
	"strconv"
	"strings"
)

// Info is what INFO says. A field of a section that was not asked for is zero.
type Info struct {
	RunID, Version  string // Version is the one that Redis has, or that Valkey is compatible with
	Role            string // "master" or "slave"
	ReplID, ReplID2 string
	Offset, Offset2 int64 // master_repl_offset, second_repl_offset
	Replicas        []Replica
	Loading         bool

	Policy                                                  string // maxmemory_policy
	UsedMemory, NotCountedForEvict, MaxMemory, SystemMemory int64
	ReplicaBuffers                                          int64 // what the master holds for its replicas
	EvictedKeys                                             int64

	Fields map[string]string // every line
	keys   int64
}

// Keys counts the keys in all databases.
func (i Info) Keys() int64 { return i.keys }

// Replica is a replica as its master sees it.
type Replica struct {
	Addr   string
	Online bool
	Offset int64
}

// ParseInfo reads the text of one or more INFO sections.
func ParseInfo(text string) Info {
	all := make(map[string]string, strings.Count(text, "\n"))
	var keys int64
	for line := range strings.Lines(text) {
		name, content, ok := strings.Cut(strings.TrimRight(line, "\r\n"), ":")
		if !ok {
			continue
		}
		all[name] = content
		if counts, ok := strings.CutPrefix(content, "keys="); ok && strings.HasPrefix(name, "db") {
			count, _, _ := strings.Cut(counts, ",")
			keys += number(count)
		}
	}
	info := Info{
		RunID: all["run_id"], Version: all["redis_version"], Role: all["role"],
		ReplID: all["master_replid"], ReplID2: all["master_replid2"],
		Offset: number(all["master_repl_offset"]), Offset2: number(all["second_repl_offset"]),
		Loading:            all["loading"] == "1",
		Policy:             all["maxmemory_policy"],
		UsedMemory:         number(all["used_memory"]),
		NotCountedForEvict: number(all["mem_not_counted_for_evict"]),
		MaxMemory:          number(all["maxmemory"]),
		SystemMemory:       number(all["total_system_memory"]),
		// From 7.0 replicas share one buffer, and the first figure omits the part within the backlog's size.
		ReplicaBuffers: max(number(all["mem_clients_slaves"]), number(all["mem_total_replication_buffers"])),
		EvictedKeys:    number(all["evicted_keys"]),
		keys:           keys,
		Fields:         all,
	}
	for i := range int(min(number(all["connected_slaves"]), int64(len(all)))) {
		if line, listed := all["slave"+strconv.Itoa(i)]; listed {
			info.Replicas = append(info.Replicas, parseReplica(line))
		}
	}
	return info
}

// parseReplica reads "ip=10.0.0.2,port=6379,state=online,offset=1742,lag=0".
func parseReplica(line string) Replica {
	parts := map[string]string{}
	for part := range strings.SplitSeq(line, ",") {
		name, content, _ := strings.Cut(part, "=")
		parts[name] = content
	}
	return Replica{net.JoinHostPort(parts["ip"], parts["port"]), parts["state"] == "online", number(parts["offset"])}
}

// number is 0 for what is missing or no number.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// Number is any field of INFO, or 0 if it is missing or no whole number.
func (i Info) Number(field string) int64 { return number(i.Fields[field]) }

// Upstream is the address that a replica is set to replicate.
func (i Info) Upstream() string {
	return net.JoinHostPort(i.Fields["master_host"], i.Fields["master_port"])
}

// LinkUp reports whether the server is a replica that gets its master's stream.
func (i Info) LinkUp() bool { return i.Fields["master_link_status"] == "up" }

// OnlineReplicas lists the replicas that follow the server at addr, whose INFO this is, as Dial takes them.
func (i Info) OnlineReplicas(addr string) (addrs []string) {
	for _, replica := range i.Replicas {
		if host, port, err := net.SplitHostPort(replica.Addr); err == nil && replica.Online {
			addrs = append(addrs, announced(addr, host, port))
		}
	}
	return addrs
}

// Promoted reports whether the server has taken over another's history, and so may have replicas that never copied it whole.
func (i Info) Promoted() bool { return strings.Trim(i.ReplID2, "0") != "" }
