package resp

import (
	"context"
	"net"
	"time"
)

// Conn is a socket to a server. One goroutine may write to it while another reads replies.
type Conn struct {
	net.Conn
	Replies *Reader
}

// NewConn takes over socket.
func NewConn(socket net.Conn) *Conn { return &Conn{socket, NewReader(socket)} }

// Do sends the commands in one round trip and returns a reply for each. It gives up when ctx ends.
// After an error the connection is of no further use.
func (c *Conn) Do(ctx context.Context, commands ...[]string) ([]Reply, error) {
	defer context.AfterFunc(ctx, func() { _ = c.SetDeadline(time.Now()) })()
	var request []byte
	for _, command := range commands {
		request = AppendCommand(request, command...)
	}
	if _, err := c.Write(request); err != nil {
		return nil, err
	}
	replies := make([]Reply, len(commands))
	for i := range replies {
		var err error
		if replies[i], err = c.Replies.Read(); err != nil {
			return replies[:i], err
		}
	}
	return replies, nil
}
