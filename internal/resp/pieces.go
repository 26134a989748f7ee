package resp

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strconv"
)

// Head reads the first line of a reply of the given kind, '*', '$' or ':', and returns its number,
// which is negative for null. An error reply is returned as an Error, and the stream stays usable.
// With Append it takes large replies apart without allocating.
func (r *Reader) Head(kind byte) (int64, error) {
	line, err := r.in.ReadSlice('\n')
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
		return 0, err
	}
	if err != nil || len(line) < 3 {
		return 0, protocolError(line)
	}
	text := line[1 : len(line)-2]
	if line[0] == '-' {
		return 0, Error(text)
	}
	if line[0] == kind && len(text) == 2 && text[0]-'0' <= 9 && text[1]-'0' <= 9 { // the size of most keys and values
		return int64(text[0]-'0')*10 + int64(text[1]-'0'), nil
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || line[0] != kind {
		return 0, protocolError(line)
	}
	return n, nil
}

// Append adds to dst the size bytes of the bulk string whose Head was just read.
func (r *Reader) Append(dst []byte, size int) ([]byte, error) {
	at := len(dst)
	dst = slices.Grow(dst, size+2)[:at+size+2]
	_, err := io.ReadFull(r.in, dst[at:])
	return dst[:at+size], err
}

// AppendNext adds the next reply, a bulk string, to dst. Null adds nothing.
func (r *Reader) AppendNext(dst []byte) ([]byte, error) {
	size, err := r.Head('$')
	if err != nil || size < 0 {
		return dst, err
	}
	return r.Append(dst, int(size))
}
