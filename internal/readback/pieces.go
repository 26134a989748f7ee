package readback

import (
	"encoding/binary"
	"fmt"
	"strconv"

	"shardload/internal/fault"
	"shardload/internal/value"
)

// pieceSize is how many entries of a collection are asked for at once.
const pieceSize = 500

var (
	scanCommands = map[value.Type]string{value.Hash: "HSCAN", value.Set: "SSCAN", value.ZSet: "ZSCAN"}
	pieceCount   = strconv.Itoa(pieceSize)
)

// askPiece asks for the entries at a cursor. A list's cursor is an index.
func (x *exchange) askPiece(j *job, cursor string) {
	if j.Type != value.List {
		x.add(scanCommands[j.Type], j.Key, cursor, "COUNT", pieceCount)
		return
	}
	from, _ := strconv.Atoi(cursor)
	x.add("LRANGE", j.Key, cursor, strconv.Itoa(from+pieceSize-1))
}

// readPiece adds the entries to x.data and counts them in j. The next cursor is "0" after the last.
func (x *exchange) readPiece(j *job, cursor string) (next string, err error) {
	n, err := x.head('*')
	if err != nil {
		return "", err
	}
	if next = "0"; j.Type != value.List {
		var digits [24]byte
		text, err := x.link.Replies.AppendNext(digits[:0])
		if err == nil {
			n, err = x.link.Replies.Head('*')
		}
		if next = string(text); err != nil {
			return "", err
		}
	} else if n == pieceSize {
		from, _ := strconv.Atoi(cursor)
		next = strconv.Itoa(from + pieceSize)
	}
	for range n {
		if _, err := x.readElement(); err != nil {
			return "", err
		}
	}
	if j.Type.Paired() {
		n /= 2
	}
	j.Len += int(n)
	return next, nil
}

// readElement adds the next bulk string to x.data as an element of a body.
func (x *exchange) readElement() (null bool, err error) {
	size, err := x.link.Replies.Head('$')
	if err != nil || size < 0 {
		return size < 0, err
	}
	x.data, err = x.link.Replies.Append(binary.AppendUvarint(x.data, uint64(size)), int(size))
	return false, err
}

// readPieces reads a large collection from its start, and drops the repeats that a scan may give.
func (x *exchange) readPieces(alone []job) (err error) {
	j := &alone[0]
	j.Len = 0
	for cursor, first := "0", true; first || cursor != "0"; first = false {
		x.request = x.request[:0]
		x.askPiece(j, cursor)
		if err = x.link.Send(x.request); err == nil {
			cursor, err = x.readPiece(j, cursor)
		}
		if err != nil {
			break
		}
		if len(x.data) > value.MaxBody {
			return fmt.Errorf("key %s holds more than %d MiB, the limit for one key", fault.Quote(j.Key), value.MaxBody>>20)
		}
	}
	var left int64
	if err == nil { // a key that went meanwhile looks like one that ended early
		x.request = x.request[:0]
		x.add("PTTL", j.Key)
		if err = x.link.Send(x.request); err == nil {
			left, err = x.head(':')
		}
	}
	if err != nil {
		return x.settle(alone, err)
	}
	if j.Body, j.TTL = x.data, ttlOf(left); j.Type != value.List {
		j.Value = x.folder.Compact(j.Type, j.Value)
	}
	j.finish(left == absent || j.Len == 0)
	return nil
}
