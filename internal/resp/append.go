// Package resp writes RESP2 requests into buffers and reads replies from a stream.
// It exists because go-redis cannot send requests that are already encoded.
package resp

import "strconv"

// AppendArray starts a command of n arguments, its name included.
func AppendArray(dst []byte, n int) []byte { return AppendHeader(dst, '*', n) }

// AppendBulk adds one argument.
func AppendBulk[T string | []byte](dst []byte, arg T) []byte {
	return append(append(AppendHeader(dst, '$', len(arg)), arg...), '\r', '\n')
}

// AppendInt adds a number as one argument.
func AppendInt(dst []byte, n int64) []byte {
	var digits [20]byte
	return AppendBulk(dst, strconv.AppendInt(digits[:0], n, 10))
}

// AppendCommand adds a whole command.
func AppendCommand(dst []byte, args ...string) []byte {
	dst = AppendArray(dst, len(args))
	for _, arg := range args {
		dst = AppendBulk(dst, arg)
	}
	return dst
}

// AppendHeader adds a line such as "$12\r\n".
func AppendHeader(dst []byte, kind byte, n int) []byte {
	switch {
	case uint(n) < 10:
		return append(dst, kind, byte('0'+n), '\r', '\n')
	case uint(n) < 100:
		return append(dst, kind, byte('0'+n/10), byte('0'+n%10), '\r', '\n')
	}
	return append(strconv.AppendInt(append(dst, kind), int64(n), 10), '\r', '\n')
}
