//go:build !linux

package relay

import "net"

// Direct changes nothing on this system.
func Direct(conn net.Conn) net.Conn { return conn }
