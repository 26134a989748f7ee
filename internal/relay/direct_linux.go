package relay

import (
	"io"
	"net"
	"syscall"
	"unsafe"
)

// Direct makes a socket's reads and writes without telling the scheduler, which is safe because
// they never block. Told of one, it wakes its monitor thread, which may hand the processor to yet
// another thread. "make bench ONLY=reader,serve" times it. One may read while one other writes.
func Direct(conn net.Conn) net.Conn {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return conn
	}
	raw, err := socket.SyscallConn()
	if err != nil { // it is encrypted, or closed
		return conn
	}
	d := &direct{Conn: conn, raw: raw, in: transfer{trap: syscall.SYS_READ}, out: transfer{trap: syscall.SYS_WRITE}}
	d.in.try, d.out.try = d.in.call, d.out.call
	return d
}

type direct struct {
	net.Conn
	raw     syscall.RawConn
	in, out transfer
}

type transfer struct {
	trap    uintptr
	try     func(fd uintptr) bool // call, bound once so that no use allocates
	buffer  []byte
	done    uintptr
	refusal syscall.Errno
}

// call reports false if the socket is not ready.
func (t *transfer) call(fd uintptr) bool {
	for {
		t.done, _, t.refusal = syscall.RawSyscall(t.trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.buffer))), uintptr(len(t.buffer)))
		if t.refusal != syscall.EINTR {
			return t.refusal != syscall.EAGAIN
		}
	}
}

func (t *transfer) run(whenReady func(func(uintptr) bool) error, buffer []byte) (int, error) {
	t.buffer = buffer
	err := whenReady(t.try)
	switch t.buffer = nil; {
	case err != nil:
		return 0, err
	case t.refusal != 0:
		return 0, t.refusal
	case t.done == 0 && len(buffer) > 0:
		return 0, io.EOF
	}
	return int(t.done), nil
}

func (d *direct) Read(buffer []byte) (int, error) { return d.in.run(d.raw.Read, buffer) }

func (d *direct) Write(buffer []byte) (written int, err error) {
	for written < len(buffer) && err == nil {
		var n int
		n, err = d.out.run(d.raw.Write, buffer[written:])
		written += n
	}
	return written, err
}
