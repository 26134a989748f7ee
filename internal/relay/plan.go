package relay

import (
	"bytes"
	"fmt"

	"shardload/internal/dataset"
	"shardload/internal/fault"
	"shardload/internal/resp"
	"shardload/internal/value"
)

// A read is a command on a user's key.
type read struct {
	name string
	key  []byte
	args [][]byte
	op   int // its first operation
}

// An op is a command on a stored key.
type op struct {
	name     string
	stored   []byte
	read     int
	inBucket bool   // its one argument is the user's key, in place of the read's arguments
	redirect string // where a Cluster has sent it
	reply    []byte
}

// plan turns the reads into operations on a version.
//
// A packed key is a field, so a command other than GET first asks whether it exists. TTL then asks
// its bucket. A command for collections runs on a key that no version has, for the server's own
// empty reply or its complaint about the arguments.
func (b *Batch) plan(version *dataset.Version) {
	b.version, b.missed, b.used = version, false, 0
	b.ops, b.pending, b.keys = b.ops[:0], b.pending[:0], b.keys[:0]
	packed := version.Packed()
	for i := range b.reads {
		r := &b.reads[i]
		at := len(b.keys)
		b.keys, r.op = version.Space.AppendKey(b.keys, r.key), len(b.ops)
		stored := b.keys[at:]
		switch isValue := b.isValue(r); {
		case isValue && packed:
			b.addOp("HGET", stored, i, true)
		case isValue:
			b.addOp("MGET", stored, i, false)
		case !packed:
			b.addOp(r.name, stored, i, false)
		default:
			b.addOp("HEXISTS", stored, i, true)
			if r.name == "TTL" || r.name == "PTTL" {
				b.addOp(r.name, stored, i, false)
			} else if r.name != "EXISTS" && r.name != "TYPE" {
				b.addOp(r.name, []byte(version.Space.KeyPrefix()+"none"), i, false)
			}
		}
	}
}

// isValue reports whether r wants a string, or null for anything else.
func (b *Batch) isValue(r *read) bool {
	return r.name == "MGET" || r.name == "GET" && b.version.Type == value.String
}

func (b *Batch) addOp(name string, stored []byte, read int, inBucket bool) {
	b.pending = append(b.pending, len(b.ops))
	o := extend(&b.ops)
	o.name, o.stored, o.read, o.inBucket = name, stored, read, inBucket
}

var (
	replyNone      = []byte("+none\r\n")
	replyString    = []byte("+string\r\n")
	replyNoTTL     = []byte(":-2\r\n")
	replyWrongType = []byte("-WRONGTYPE Operation against a key holding the wrong kind of value\r\n")
)

// Reply is what a server with plain keys would answer to read number i, in RESP2.
// It is valid until the next call of any method.
func (b *Batch) Reply(i int) []byte {
	r := &b.reads[i]
	reply := b.ops[r.op].reply
	switch {
	case reply[0] == '-':
		return reply
	case b.isValue(r):
		return b.decompressed(r, reply)
	case !b.version.Packed() || r.name == "EXISTS":
		return reply
	}
	exists := reply[1] == '1'
	if r.name == "TYPE" && exists {
		return replyString
	} else if r.name == "TYPE" {
		return replyNone
	}
	switch second, isTTL := b.ops[r.op+1].reply, r.name == "TTL" || r.name == "PTTL"; {
	case isTTL && !exists:
		return replyNoTTL
	case !isTTL && exists && second[0] != '-':
		return replyWrongType
	default:
		return second
	}
}

// Failure is the first error reply among the reads from number first up to end, or nil.
func (b *Batch) Failure(first, end int) []byte {
	for i := first; i < end; i++ {
		if reply := b.ops[b.reads[i].op].reply; reply[0] == '-' {
			return reply
		}
	}
	return nil
}

func (b *Batch) decompressed(r *read, reply []byte) []byte {
	if b.version.Compress == "" || reply[1] == '-' {
		return reply
	}
	stored, _ := resp.CutBulk(reply)
	var err error
	if b.plain, err = b.version.Space.AppendPlain(b.plain[:0], stored); err != nil {
		return errorReply(fmt.Errorf("key %s: %w", fault.Quote(r.key), err))
	}
	b.scratch = resp.AppendBulk(b.scratch[:0], b.plain)
	return b.scratch
}

func errorReply(err error) []byte { return resp.AppendError(nil, "ERR "+err.Error()) }

// mayBeMiss is true of every reply that a missing key gives, and of a few others.
func mayBeMiss(reply []byte) bool {
	switch reply[0] {
	case '$':
		return reply[1] == '-'
	case ':':
		return reply[1] == '0' || string(reply) == string(replyNoTTL)
	case '*':
		return bytes.HasSuffix(reply, []byte("*0\r\n")) || bytes.HasSuffix(reply, []byte("$-1\r\n"))
	}
	return string(reply) == string(replyNone)
}
