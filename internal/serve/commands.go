package serve

import (
	"bytes"
	"slices"
	"strings"

	"shardload/internal/resp"
)

// A form is how a command's reply is put together, and how RESP3 differs.
type form int

const (
	plain      form = iota // but for null
	values                 // an element for each key
	count                  // the sum over the keys
	nullable               // an array with nulls
	dictionary             // a map
	set
	double
	scored // with WITHSCORES, pairs of a member and a double
)

type command struct {
	name  string
	arity int // as COMMAND gives it: with the name, and negative for "at least"
	form  form
}

// reads are the commands that go to the dataset, the most frequent first.
var reads = [...]command{
	{"GET", 2, plain}, {"MGET", -2, values}, {"HGET", 3, plain}, {"HMGET", -3, nullable}, {"HGETALL", 2, dictionary},
	{"EXISTS", -2, count}, {"TTL", 2, plain}, {"PTTL", 2, plain}, {"TYPE", 2, plain},
	{"HLEN", 2, plain}, {"HEXISTS", 3, plain}, {"HKEYS", 2, plain}, {"HVALS", 2, plain},
	{"SMEMBERS", 2, set}, {"SISMEMBER", 3, plain}, {"SCARD", 2, plain},
	{"LRANGE", 4, plain}, {"LLEN", 2, plain}, {"LINDEX", 3, plain},
	{"ZRANGE", -4, scored}, {"ZREVRANGE", -4, scored}, {"ZRANGEBYSCORE", -4, scored}, {"ZREVRANGEBYSCORE", -4, scored},
	{"ZSCORE", 3, double}, {"ZCOUNT", 4, plain}, {"ZCARD", 2, plain},
	{"HSCAN", -3, plain}, {"SSCAN", -3, plain}, {"ZSCAN", -3, plain},
}

// writes are refused as a replica refuses them. Rarer ones are refused as unknown.
var writes = strings.Fields(`SET SETEX PSETEX SETNX MSET MSETNX GETSET GETDEL GETEX APPEND INCR INCRBY DECR DECRBY
	DEL UNLINK EXPIRE PEXPIRE EXPIREAT PERSIST RENAME RESTORE FLUSHDB FLUSHALL HSET HMSET HSETNX HDEL HINCRBY
	SADD SREM SPOP LPUSH RPUSH LPOP RPOP LREM LSET LTRIM ZADD ZREM ZINCRBY ZREMRANGEBYRANK ZREMRANGEBYSCORE`)

// findRead is the index in reads of a name in any letter case, or -1.
func findRead(name []byte) int {
	for i := range reads {
		if is(name, reads[i].name) {
			return i
		}
	}
	return -1
}

// is compares an argument with a word of capital letters.
func is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, b := range arg {
		if b&^0x20 != word[i] {
			return false
		}
	}
	return true
}

func fits(arity, args int) bool { return args == arity || arity < 0 && args >= -arity }

// appendRESP3 appends a reply that came in RESP2 as the server would have sent it in RESP3.
func appendRESP3(out, reply []byte, f form, args [][]byte) []byte {
	switch {
	case reply[0] == '$' && reply[1] == '-':
		return append(out, "_\r\n"...)
	case reply[0] == '$' && f == double:
		out, _ = appendDouble(out, reply)
		return out
	case reply[0] != '*':
		return append(out, reply...)
	}
	n, rest := resp.CutHeader(reply)
	switch {
	case f == dictionary:
		return append(resp.AppendHeader(out, '%', n/2), rest...)
	case f == set:
		return append(resp.AppendHeader(out, '~', n), rest...)
	case f == nullable:
		for out = resp.AppendArray(out, n); len(rest) > 0; {
			_, after := resp.CutBulk(rest)
			out, rest = appendRESP3(out, rest[:len(rest)-len(after)], plain, nil), after
		}
		return out
	case f == scored && slices.ContainsFunc(args[4:], func(arg []byte) bool { return is(arg, "WITHSCORES") }):
		for out = resp.AppendArray(out, n/2); len(rest) > 0; {
			member, score := resp.CutBulk(rest)
			out, rest = appendDouble(resp.AppendBulk(resp.AppendArray(out, 2), member), score)
		}
		return out
	}
	return append(out, reply...)
}

func appendDouble(out, bulk []byte) (_, rest []byte) {
	text, rest := resp.CutBulk(bulk)
	return append(append(append(out, ','), text...), '\r', '\n'), rest
}

// shortName is a client's word, fit to be quoted back.
func shortName(word []byte) string { return string(bytes.ToValidUTF8(word[:min(len(word), 64)], nil)) }
