package fleet

import (
	"errors"
	"syscall"
)

// SyscallConn gives the socket of a connection that is not encrypted.
func (s *socket) SyscallConn() (syscall.RawConn, error) {
	if s.Conn != s.tcp {
		return nil, errors.ErrUnsupported
	}
	return s.tcp.SyscallConn()
}
