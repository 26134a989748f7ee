package fleet

import "net"

// Number is any field of INFO, or 0 if it is missing or no whole number.
func (i Info) Number(field string) int64 { return number(i.Fields[field]) }

// Upstream is the address that a replica is set to replicate.
func (i Info) Upstream() string {
	return net.JoinHostPort(i.Fields["master_host"], i.Fields["master_port"])
}

// LinkUp reports whether the server is a replica that gets its master's stream.
func (i Info) LinkUp() bool { return i.Fields["master_link_status"] == "up" }
