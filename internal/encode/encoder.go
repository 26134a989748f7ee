// Package encode turns values into the commands that store them on one server. It does no I/O.
//
// Every method leaves the same data, and shows a reader the old value or the whole new one:
//
//	strings            MSET or MSETEX, else SET
//	small collections  RESTORE of a dump built here, else plain commands in MULTI or a script
//	large collections  pieces under a staging key, then a rename
//	merges, removals   plain commands, or a script where they must be atomic or apply only once
package encode

import (
	"math"
	"strconv"

	"shardload/internal/resp"
	"shardload/internal/value"
)

// Server says what one master allows.
type Server struct {
	Limits      value.Limits
	Cluster     bool // the keys of one command must share a slot
	LazyFree    bool // it frees an overwritten value in the background
	DumpVersion int  // the best of DumpVersions that RESTORE takes; 0 if none
	MSet        bool
	MSetEx      bool
	Multi       bool
	Script      bool
	ScriptCache bool // EVALSHA finds what EVAL sent
	Unlink      bool
	Staging     bool // staging keys can be written and renamed
}

// Care holds the precautions that earlier replies have shown to be needed.
type Care struct {
	Occupied bool // keys may exist already; without it such a key is refused with BUSYKEY
	Single   bool // one key a command, for slots that are moving
	Asking   bool // the server is importing these keys' slots; needs Single
}

// Output is where requests go.
type Output interface {
	// Send is done with the request when it returns.
	Send(*Request) error
	// StagingKey names a key in the slot of key that has never been used.
	StagingKey(key []byte) []byte
}

// Encoder encodes for one server. It reuses its buffers and is not safe for concurrent use.
type Encoder struct {
	Options
	Server Server
	Output Output

	care     Care
	request  Request
	replies  int // of the commands added since the last step
	folder   value.Folder
	scores   []float64 // of the folder's entries, for a zset
	payload  []byte
	text     []byte
	integers []int64

	script, scriptSum string
}

const (
	requestBytes = 64 << 10
	largestKept  = 8 << 20 // a buffer that one huge value grew past this is given up

	// keyMemory and entryMemory are above what any server spends on a key and on an unpacked entry.
	keyMemory, entryMemory = 160, 128
)

// kinds holds what differs between the types.
var kinds = [...]struct {
	add, remove, length string
	plainDump           byte
}{
	value.Hash: {"HSET", "HDEL", "HLEN", rdbPlainHash},
	value.Set:  {"SADD", "SREM", "SCARD", rdbPlainSet},
	value.ZSet: {"ZADD", "ZREM", "ZCARD", rdbPlainZSet},
	value.List: {"RPUSH", "LREM", "LLEN", rdbPlainList},
}

// LengthCommand names the command that counts the entries of a collection.
func LengthCommand(t value.Type) string { return kinds[t].length }

// Encode sends the commands for all of batch, in order. A value's TTL of 0 means none.
func (e *Encoder) Encode(batch *value.Batch, care Care) error {
	e.care = care
	for from := 0; from < batch.Len(); {
		var err error
		if from, err = e.next(batch, from); err != nil {
			return err
		}
		if from == batch.Len() || e.request.Size() >= requestBytes {
			if err := e.flush(); err != nil {
				return err
			}
		}
	}
	if batch.Size() > largestKept {
		*e = Encoder{Options: e.Options, Server: e.Server, Output: e.Output}
	}
	return nil
}

// next adds the commands for one or more values from from on, and returns where the next starts.
func (e *Encoder) next(batch *value.Batch, from int) (to int, err error) {
	switch v := batch.At(from); {
	case v.Len == 0 && e.Mode != Trim:
		return e.deletes(batch, from), nil
	case e.Mode != Replace:
		return from + 1, e.change(v, from)
	case e.Type == value.String:
		return e.strings(batch, from), nil
	}
	return e.collections(batch, from)
}

func (e *Encoder) flush() error {
	if len(e.request.Steps) == 0 {
		return nil
	}
	// The bytes stand in the query buffer, then in allocations that are rounded up.
	e.request.Memory += e.request.Size() * 9 / 4
	if e.Mode == Remove || e.Mode == Trim {
		e.request.Memory = 0 // these must work on a full server
	}
	err := e.Output.Send(&e.request)
	e.request = Request{wire: e.request.wire[:0], Steps: e.request.Steps[:0]}
	return err
}

// command starts a command that takes args arguments after its name.
func (e *Encoder) command(name string, args int) {
	e.request.wire = resp.AppendBulk(resp.AppendArray(e.request.wire, 1+args), name)
	e.replies++
}

func (e *Encoder) arg(data []byte)  { e.request.wire = resp.AppendBulk(e.request.wire, data) }
func (e *Encoder) word(text string) { e.request.wire = resp.AppendBulk(e.request.wire, text) }
func (e *Encoder) number(n int64)   { e.request.wire = resp.AppendInt(e.request.wire, n) }

// step closes the commands added since the last one.
func (e *Encoder) step(s Step) {
	s.Replies, e.replies = e.replies, 0
	e.request.Steps = append(e.request.Steps, s)
}

// ask lets the next command or transaction into a slot that the server is importing.
func (e *Encoder) ask() {
	if e.care.Asking {
		e.command("ASKING", 0)
	}
}

func (e *Encoder) fold(v value.Value) { e.scores = e.Arrange(&e.folder, v) }

// nthToSend is the index of the entry to send as number n. A skiplist is built fastest from its top.
func (e *Encoder) nthToSend(n int) int {
	if e.Shape() == value.ZSet {
		return len(e.folder.Entries) - 1 - n
	}
	return n
}

// width is the number of elements in an entry.
func (e *Encoder) width() int {
	if e.Shape().Paired() {
		return 2
	}
	return 1
}

// scoreText spells the score of entry i in its shortest form, which ZSCAN shows as it is stored.
// It keeps the input's text where it can, since printing a float costs more than all else for a row.
func (e *Encoder) scoreText(i int) []byte {
	score, text := e.scores[i], e.folder.Content(e.folder.Entries[i])
	switch {
	case isInteger(score):
		e.text = strconv.AppendInt(e.text[:0], int64(score), 10)
	case math.IsInf(score, 1):
		e.text = append(e.text[:0], "inf"...)
	case math.IsInf(score, -1):
		e.text = append(e.text[:0], "-inf"...)
	case len(text) <= 16 && isPlainFraction(text):
		for text[len(text)-1] == '0' {
			text = text[:len(text)-1]
		}
		return text
	default:
		e.text = strconv.AppendFloat(e.text[:0], score, 'g', -1, 64)
	}
	return e.text
}

// isPlainFraction reports whether a score that is no integer has no plus, no exponent and no odd start.
func isPlainFraction(text []byte) bool {
	if text[0] == '-' {
		text = text[1:]
	}
	for _, c := range text {
		if c > '9' {
			return false
		}
	}
	return text[0] > '0' || text[0] == '0' && text[1] == '.'
}

func isInteger(score float64) bool { return math.Abs(score) < 1<<53 && score == float64(int64(score)) }
