package serve

import (
	"bytes"
	"errors"
)

// A request is an array of bulk strings, or words on a line, as health checks and telnet send them.
//
//	*2\r\n$3\r\nGET\r\n$7\r\nuser:42\r\n        GET user:42\r\n

var (
	errArrayLength = errors.New("invalid multibulk length")
	errBulkLength  = errors.New("invalid bulk length")
	errNoBulk      = errors.New("expected '$'")
	errNoLineEnd   = errors.New("a bulk string is longer than it says")
	errTooLong     = errors.New("the request is too large (see --max-request)")
)

const (
	longestInline = 64 << 10
	mostArguments = 1 << 20
)

// A parser remembers how far a request that is still arriving has been checked.
type parser struct{ checked, left int }

// parse appends the arguments of the first request in input, which they point into.
// A size of 0 means that it is not all there: call again with more behind the same bytes.
func (p *parser) parse(args [][]byte, input []byte, limit int) (_ [][]byte, size int, err error) {
	if len(input) == 0 {
		return args, 0, nil
	}
	if input[0] != '*' {
		line, _, whole := bytes.Cut(input, []byte("\n"))
		if len(line) > min(limit, longestInline) {
			return args, 0, errTooLong
		} else if !whole {
			return args, 0, nil
		}
		return append(args, bytes.Fields(line)...), len(line) + 1, nil
	}
	at, left, resumed := p.checked, p.left, p.checked > 0
	if !resumed {
		if left, at = length(input, 0); at < 0 {
			return args, 0, errArrayLength
		} else if at == 0 {
			return args, 0, nil
		} else if left > mostArguments {
			return args, 0, errTooLong
		}
	}
	before := len(args)
	for ; left > 0 && at < len(input); left-- {
		n, start := length(input, at)
		switch {
		case input[at] != '$':
			return args[:before], 0, errNoBulk
		case start < 0:
			return args[:before], 0, errBulkLength
		case start+n+2 > limit:
			return args[:before], 0, errTooLong
		}
		if start == 0 || start+n+2 > len(input) {
			break
		}
		if at = start + n + 2; input[at-2] != '\r' || input[at-1] != '\n' {
			return args[:before], 0, errNoLineEnd
		}
		args = append(args, input[start:start+n])
	}
	if left > 0 {
		*p = parser{at, left}
		return args[:before], 0, nil
	}
	if resumed {
		*p = parser{}
		return p.parse(args[:before], input, limit)
	}
	return args, at, nil
}

// length reads a line such as "$12\r\n". Its end is 0 if it is not all there, and -1 if it is no length.
func length(input []byte, at int) (n, end int) {
	const mostDigits = 12
	first := at + 1
	for at = first; at < len(input) && input[at]-'0' <= 9 && at-first < mostDigits; at++ {
		n = n*10 + int(input[at]-'0')
	}
	switch {
	case at+2 > len(input):
		return 0, 0
	case at == first || input[at] != '\r' || input[at+1] != '\n':
		return 0, -1
	}
	return n, at + 2
}
