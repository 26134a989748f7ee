package redistest

import (
	"fmt"
	"strings"
)

// StartReplica starts a replica of s, which is online and following on return.
func (s *Server) StartReplica(config ...string) *Server {
	s.t.Helper()
	return s.startReplica(s.Addr, config)
}

// StartReplicaVia is StartReplica with the replication stream passing through
// link, which must lead to s.
func (s *Server) StartReplicaVia(link *Link, config ...string) *Server {
	s.t.Helper()
	return s.startReplica(link.Addr, config)
}

func (s *Server) startReplica(via string, config []string) *Server {
	s.t.Helper()
	lines := []string{"replicaof " + strings.Replace(via, ":", " ", 1)}
	if password := setting(s.config, "requirepass"); password != "" {
		lines = append(lines, "masterauth "+password, "requirepass "+password)
	}
	replica := Start(s.t, append(lines, config...)...)
	s.AwaitReplica(replica)
	return replica
}

// AwaitReplica waits until replica is online and has all that s has taken so far.
func (s *Server) AwaitReplica(replica *Server) {
	s.t.Helper()
	replica.await("master_link_status:up", "INFO", "replication")
	Eventually(s.t, func() error {
		if info := s.text("INFO", "replication"); strings.Count(info, "state=") != strings.Count(info, "state=online") {
			return fmt.Errorf("%s has a replica that is not online:\n%s", s.Addr, info)
		}
		return nil
	})
	// A master may hold the stream back until the first acknowledgement, so see something arrive.
	s.Do("PUBLISH", "redistest", "")
	offset := s.InfoNumber("master_repl_offset")
	Eventually(s.t, func() error {
		if got := replica.InfoNumber("slave_repl_offset"); got < offset {
			return fmt.Errorf("replica %s is at offset %.0f of %.0f", replica.Addr, got, offset)
		}
		return nil
	})
}

// SentinelName is the name under which StartSentinel monitors its master.
const SentinelName = "main"

// StartSentinel starts one Sentinel, a quorum on its own, that knows the
// replicas which master has now. It fails over after two seconds of silence,
// or on Do("SENTINEL", "FAILOVER", SentinelName).
func StartSentinel(t T, master *Server, config ...string) *Server {
	t.Helper()
	defaults := []string{
		fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 1", SentinelName, master.Port),
		"sentinel down-after-milliseconds " + SentinelName + " 2000",
		"sentinel failover-timeout " + SentinelName + " 5000",
	}
	if password := setting(master.config, "requirepass"); password != "" {
		defaults = append(defaults, "sentinel auth-pass "+SentinelName+" "+password)
	}
	sentinel := launch(t, ServerPath(t), defaults, config, "--sentinel")
	want := int(master.InfoNumber("connected_slaves"))
	Eventually(t, func() error {
		if replicas := sentinel.text("SENTINEL", "REPLICAS", SentinelName); strings.Count(replicas, "master-link-status ok") < want {
			return fmt.Errorf("the Sentinel has not seen %d replicas: %s", want, replicas)
		}
		return nil
	})
	return sentinel
}
