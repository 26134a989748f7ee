package fleet

import "net"

// OnlineReplicas lists the replicas that follow the server at addr, whose INFO this is, as Dial takes them.
func (i Info) OnlineReplicas(addr string) (addrs []string) {
	for _, replica := range i.Replicas {
		if host, port, err := net.SplitHostPort(replica.Addr); err == nil && replica.Online {
			addrs = append(addrs, announced(addr, host, port))
		}
	}
	return addrs
}
