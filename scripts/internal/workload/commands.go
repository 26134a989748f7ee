package workload

import (
	"bufio"
	"cmp"
	"fmt"
	"io"

	"shardload/internal/resp"
)

// Commands is the rows of a Shape as the plain commands that redis-cli --pipe would be fed.
type Commands struct {
	Shape
	RowsEach int               // in one command; 0 is 500, which is all of a small key
	Delete   bool              // each key is deleted first
	Expire   bool              // each key lives for an hour
	Wanted   func([]byte) bool // picks keys, such as those of one shard; nil is all
}

// Command is the plain command that writes this type.
func (s Shape) Command() string {
	return map[string]string{"string": "SET", "hash": "HSET", "set": "SADD", "zset": "ZADD", "list": "RPUSH"}[s.Type]
}

// WriteRESP writes one command for each small key.
func (s Shape) WriteRESP(w io.Writer) error { return Commands{Shape: s}.Write(w) }

// WriteRESPOf is WriteRESP for only some keys, such as those of one shard.
func (s Shape) WriteRESPOf(w io.Writer, wanted func(key []byte) bool) error {
	return Commands{Shape: s, Wanted: wanted}.Write(w)
}

// String can be part of a file's name. It does not tell Wanted.
func (c Commands) String() string {
	return fmt.Sprintf("%v-%d-%t-%t", c.Shape, c.RowsEach, c.Delete, c.Expire)
}

// Write writes the commands as RESP.
func (c Commands) Write(w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<20)
	name, each := c.Command(), cmp.Or(c.RowsEach, 500)
	var cells Cells
	var key, wire, args []byte
	for k := range c.Keys {
		if key = c.AppendKey(key[:0], k); c.Wanted != nil && !c.Wanted(key) {
			continue
		}
		if wire = wire[:0]; c.Delete && c.Type != "string" {
			wire = resp.AppendCommand(wire, "DEL", string(key))
		}
		for from := 0; from < c.rowsOf(k); from += each {
			args = resp.AppendBulk(resp.AppendBulk(args[:0], name), key)
			count := 2
			for row := from; row < min(from+each, c.rowsOf(k)); row++ {
				c.Fill(&cells, k, row)
				if args, count = resp.AppendBulk(args, cells.First), count+1; len(cells.Second) > 0 {
					args, count = resp.AppendBulk(args, cells.Second), count+1
				}
			}
			if c.Expire && c.Type == "string" {
				args, count = resp.AppendBulk(resp.AppendBulk(args, "EX"), "3600"), count+2
			}
			wire = append(resp.AppendArray(wire, count), args...)
		}
		if c.Expire && c.Type != "string" {
			wire = resp.AppendCommand(wire, "EXPIRE", string(key), "3600")
		}
		if _, err := out.Write(wire); err != nil {
			return err
		}
	}
	return out.Flush()
}
