package resp

import (
	"bufio"
	"errors"
	"io"
	"slices"
)

// Await blocks until a reply has begun to arrive.
func (r *Reader) Await() error {
	_, err := r.in.Peek(1)
	return err
}

// AppendRaw adds the next reply to dst, byte for byte as the server sent it.
func (r *Reader) AppendRaw(dst []byte) ([]byte, error) {
	for left := 1; left > 0; left-- {
		line, err := r.in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return dst, err
		}
		if err != nil || len(line) < 3 {
			return dst, protocolError(line)
		}
		dst = append(dst, line...)
		switch line[0] {
		case '+', '-', ':':
		case '*':
			n, _ := CutHeader(line)
			left += max(n, 0)
		case '$':
			if size, _ := CutHeader(line); size >= 0 {
				at := len(dst)
				dst = slices.Grow(dst, size+2)[:at+size+2]
				if _, err := io.ReadFull(r.in, dst[at:]); err != nil {
					return dst, err
				}
			}
		default:
			return dst, protocolError(line)
		}
	}
	return dst, nil
}

// CutHeader takes a line such as "*12\r\n" or ":-2\r\n" off what AppendRaw gave.
func CutHeader(raw []byte) (n int, rest []byte) {
	at, sign := 1, 1
	if raw[at] == '-' {
		at, sign = 2, -1
	}
	for ; raw[at]-'0' <= 9; at++ {
		n = n*10 + int(raw[at]-'0')
	}
	return sign * n, raw[min(at+2, len(raw)):]
}

// CutBulk takes a bulk string off what AppendRaw gave. Only null gives nil.
func CutBulk(raw []byte) (content, rest []byte) {
	size, rest := CutHeader(raw)
	if size < 0 {
		return nil, rest
	}
	return rest[:size:size], rest[size+2:]
}

// ErrorOf is the error that a raw reply states, or "".
func ErrorOf(raw []byte) Error {
	if raw[0] != '-' {
		return ""
	}
	return Error(raw[1 : len(raw)-2])
}

// AppendError adds an error reply. Line ends in text become spaces, so that it stays one reply.
func AppendError(dst []byte, text string) []byte {
	dst = append(dst, '-')
	for _, b := range []byte(text) {
		if b == '\r' || b == '\n' {
			b = ' '
		}
		dst = append(dst, b)
	}
	return append(dst, '\r', '\n')
}
