package roles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"shardload/internal/fleet"
	"shardload/internal/write"
)

const (
	longestPause  = 2 * time.Second // for the new master to take the last writes
	handshakeTime = 3 * time.Second // for the old one to reach it after that
	noticeTime    = 2 * time.Second // for running loads to see a master's first replica
	switchTries   = 3
)

func (s *Shard) copyAndSwitch(ctx context.Context, from, to string) error {
	if err := s.admit(ctx, from, to); err != nil {
		return err
	}
	// Redis 6.2 cuts the link before it asks the replica to take over, and one that hides stale data then refuses.
	const serveStale = "replica-serve-stale-data"
	hidesStale := strings.HasPrefix(s.look(ctx, from).Version, "6.") && s.setting(ctx, to, serveStale) == "no"
	if hidesStale {
		defer func() { _ = s.do(context.WithoutCancel(ctx), to, "CONFIG", "SET", serveStale, "no") }()
	}
	for range switchTries {
		before := s.look(ctx, from)
		if err := s.copy(ctx, before, to); err != nil {
			return err
		}
		// The first replica gives a master a new replication ID. A load must have seen that one,
		// or it cannot tell that the new master has its writes.
		if len(before.Replicas) == 0 && s.servers.Client(from).PubSubNumSub(ctx, write.WritersChannel).Val()[write.WritersChannel] > 0 {
			if err := fleet.Sleep(ctx, noticeTime); err != nil {
				return err
			}
		}
		host, port, err := s.nameAtMaster(ctx, from, to)
		if err == nil && hidesStale {
			err = s.do(ctx, to, "CONFIG", "SET", serveStale, "yes")
		}
		if err != nil {
			return err
		}
		// Once the switch may have begun, it is seen through.
		steady := context.WithoutCancel(ctx)
		refusal := s.do(steady, from, "FAILOVER", "TO", host, port, "TIMEOUT", longestPause.Milliseconds())
		old, err := s.settle(steady, from)
		switch {
		case err != nil:
			return fmt.Errorf("%w; run this again to finish the switch or call it off", err)
		case !old.isMaster() && old.Upstream() == net.JoinHostPort(host, port):
			return nil
		case refusal != nil || !old.isMaster():
			return cmp.Or(refusal, fmt.Errorf("%s was moved to %s meanwhile", from, old.Upstream()))
		}
		// In case it was promoted just as the switch was called off.
		if err := s.point(steady, to, from); err != nil {
			return fmt.Errorf("%w; %s is still the master", err, from)
		}
	}
	return fmt.Errorf("%s did not take over in %d tries, and %s is still the master (see its log: it must be able to log in to the new one)", to, switchTries, from)
}

// settle waits for the end of a switch that is under way, and calls off one that is stuck with writes paused.
func (s *Shard) settle(ctx context.Context, addr string) (server, error) {
	for began := time.Now(); ; {
		old, waited := s.look(ctx, addr), time.Since(began)
		switch {
		case old.err == nil && cmp.Or(old.Fields["master_failover_state"], "no-failover") == "no-failover":
			return old, nil
		case waited > longestPause+handshakeTime+2*lookTimeout:
			return old, cmp.Or(old.err, errors.New(addr+" is stuck in a FAILOVER"))
		case waited > longestPause+handshakeTime:
			_ = s.do(ctx, addr, "FAILOVER", "ABORT") // the next look tells
		}
		if err := fleet.Sleep(ctx, pollInterval/4); err != nil {
			return old, err
		}
	}
}

// nameAtMaster is the address under which master knows a replica, which is the one that FAILOVER takes.
func (s *Shard) nameAtMaster(ctx context.Context, master, replica string) (host, port string, err error) {
	host, port, _ = net.SplitHostPort(replica)
	hosts, _ := net.DefaultResolver.LookupHost(ctx, host)
	link, _ := s.servers.Client(replica).Do(ctx, "CLIENT", "LIST", "TYPE", "master").Text()
	for field := range strings.FieldsSeq(link) {
		if local, ok := strings.CutPrefix(field, "laddr="); ok {
			host, _, _ := net.SplitHostPort(local)
			hosts = append(hosts, host)
		}
	}
	hosts = append(hosts, s.setting(ctx, replica, "replica-announce-ip"))
	ports := []string{s.setting(ctx, replica, "replica-announce-port"), port, s.setting(ctx, replica, "port"), s.setting(ctx, replica, "tls-port")}
	known := s.look(ctx, master)
	for _, port := range ports {
		for _, host := range hosts {
			if slices.ContainsFunc(known.Replicas, func(r fleet.Replica) bool { return r.Addr == net.JoinHostPort(host, port) }) {
				return host, port, nil
			}
		}
	}
	return "", "", cmp.Or(known.err, fmt.Errorf("%s knows %s under another address (set replica-announce-ip and replica-announce-port on the new server)", master, replica))
}
