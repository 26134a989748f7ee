package resp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// ErrProtocol marks an answer that no Redis server would give.
var ErrProtocol = errors.New("the answer is not the Redis protocol")

// Error is an error reply, such as "OOM command not allowed".
type Error string

func (e Error) Error() string { return string(e) }

// Code is the reply's first word.
func (e Error) Code() string {
	code, _, _ := strings.Cut(string(e), " ")
	return code
}

// Reply is one answer of the server.
type Reply struct {
	Err   Error // an error reply, or the first one inside an array
	Null  bool
	Int   int64
	Text  string
	Array []Reply
}

// Reader reads replies.
type Reader struct{ in *bufio.Reader }

// NewReader buffers r.
func NewReader(r io.Reader) *Reader { return &Reader{bufio.NewReaderSize(r, 16<<10)} }

// Read returns the next reply. An error reply is a Reply; the error is the stream's.
func (r *Reader) Read() (Reply, error) { return r.read(true, 0) }

// Skim is Read without the allocations: it leaves Text and Array empty.
func (r *Reader) Skim() (Reply, error) { return r.read(false, 0) }

func (r *Reader) read(keep bool, depth int) (reply Reply, err error) {
	line, err := r.in.ReadSlice('\n')
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
		return reply, err
	}
	const deepest = 16
	if err != nil || len(line) < 3 || depth > deepest {
		return reply, protocolError(line)
	}
	kind, text := line[0], line[1:len(line)-2]
	switch kind {
	case '+':
		if keep {
			reply.Text = string(text)
		}
		return reply, nil
	case '-':
		return Reply{Err: Error(text)}, nil
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	switch {
	case err != nil || kind != ':' && kind != '$' && kind != '*':
		return reply, protocolError(line)
	case kind == ':':
		reply.Int = n
	case n < 0:
		reply.Null = true
	case kind == '$':
		reply.Text, err = r.bulk(n, keep)
	default:
		return r.array(n, keep, depth)
	}
	return reply, err
}

func (r *Reader) bulk(size int64, keep bool) (string, error) {
	if !keep {
		_, err := r.in.Discard(int(size) + 2)
		return "", err
	}
	var text strings.Builder
	if _, err := io.CopyN(&text, r.in, size); err != nil {
		return "", err
	}
	_, err := r.in.Discard(2)
	return text.String(), err
}

func (r *Reader) array(n int64, keep bool, depth int) (reply Reply, err error) {
	for range n {
		element, err := r.read(keep, depth+1)
		if err != nil {
			return reply, err
		}
		if reply.Err == "" {
			reply.Err = element.Err
		}
		if keep {
			reply.Array = append(reply.Array, element)
		}
	}
	return reply, nil
}

func protocolError(line []byte) error {
	return fmt.Errorf("%w: %+.40q", ErrProtocol, bytes.TrimSpace(line))
}
