package roles

import (
	"strings"
	"testing"

	"shardload/internal/fleet"
)

// After a restart, Redis 6.2 takes an offset from a dump, and no server takes one from an AOF.
func TestAnAOFBeatsAStaleDumpButNotALiveReplica(t *testing.T) {
	replica := func(fields string) server {
		return server{Info: fleet.ParseInfo(strings.ReplaceAll("role:slave master_link_status:down "+fields+" ", " ", "\r\n"))}
	}
	fromAOF := replica("aof_enabled:1 uptime_in_seconds:3 master_link_down_since_seconds:-1 master_repl_offset:0 db0:keys=4002,expires=0")
	fromDump := replica("aof_enabled:0 uptime_in_seconds:3 master_link_down_since_seconds:-1 master_repl_offset:56087 db0:keys=2002,expires=0")
	live := replica("aof_enabled:0 uptime_in_seconds:900 master_link_down_since_seconds:5 master_repl_offset:99000 db0:keys=3000,expires=0")
	if compareProgress(fromAOF, fromDump) <= 0 || compareProgress(live, fromAOF) <= 0 {
		t.Fatal("the order is not: live, from an AOF, from a dump")
	}
	young := replica("aof_enabled:0 uptime_in_seconds:0 master_link_down_since_seconds:0 master_repl_offset:99001 db0:keys=3000,expires=0")
	if compareProgress(young, live) <= 0 {
		t.Fatal("a replica that lost its link in its first second is taken for one that never had any")
	}
}
