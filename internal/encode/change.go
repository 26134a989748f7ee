package encode

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"shardload/internal/route"
	"shardload/internal/value"
)

const (
	// changeEntries is how many entries change a key at once. It is part of the records' format,
	// since every attempt must cut a value alike.
	changeEntries = 1000
	// searchEntries is the same for LREM, which may walk the whole list for each.
	searchEntries = 16
)

// change merges or removes value number i, in ordered pieces if it is large.
func (e *Encoder) change(v value.Value, i int) error {
	e.fold(v)
	f, most := &e.folder, changeEntries
	if e.Mode == Remove && e.Type == value.List {
		most = searchEntries
	}
	var digest uint64
	if e.Once() {
		digest = e.Digest(f, v.Key)
		if e.Type == value.Hash { // attempts may have met the fields in different orders
			slices.SortFunc(f.Entries, func(a, b value.Entry) int { return bytes.Compare(f.Name(a), f.Name(b)) })
		}
	}
	for from, last := 0, false; !last; {
		to := e.pieceEnd(from, most)
		last = to == len(f.Entries)
		e.ask()
		// A script stops at a key of another type, where a transaction would go on to set its TTL.
		extras := v.TTL != 0 || e.Bounds.Any() && last
		switch {
		case e.Type == value.String && !e.NeedsScript():
			e.mergeString(v)
		case e.NeedsScript() || e.Server.Script && extras:
			e.changeByScript(v, digest, from, to)
		case extras:
			e.command("MULTI", 0)
			e.changeCommand(v.Key, from, to)
			e.extras(v, last)
			e.command("EXEC", 0)
		default:
			e.changeCommand(v.Key, from, to)
		}
		e.step(Step{From: i, To: i + 1, Partial: !last})
		if from = to; !last && e.request.Size() >= requestBytes {
			if err := e.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// changeWords is the plain command that makes the change, and the option that follows its key, if any.
func (o *Options) changeWords() (name, option string) {
	switch {
	case o.Mode == Remove:
		return kinds[o.Type].remove, ""
	case o.Type == value.List && o.PushHead:
		return "LPUSH", ""
	case o.Type == value.ZSet:
		return "ZADD", [...]string{value.First: "NX", value.Min: "LT", value.Max: "GT"}[o.Combine]
	}
	return kinds[o.Type].add, ""
}

func (e *Encoder) changeCommand(key []byte, from, to int) {
	name, option := e.changeWords()
	args := 1 + (to-from)*e.width()
	if option != "" {
		args++
	}
	e.command(name, args)
	e.arg(key)
	if option != "" {
		e.word(option)
	}
	e.entries(from, to)
}

// mergeString asks for the old value only because SET then refuses a key of another type.
func (e *Encoder) mergeString(v value.Value) {
	e.command("SET", 4+int(min(v.TTL, 1)))
	e.arg(v.Key)
	e.entries(0, 1)
	if e.word("GET"); v.TTL == 0 {
		e.word("KEEPTTL")
	} else {
		e.word("PX")
		e.number(v.TTL)
	}
}

// extras adds what changeScript does after the change.
func (e *Encoder) extras(v value.Value, last bool) {
	for _, trim := range e.trimCommands() {
		if last {
			e.command(trim[0], 3)
			e.arg(v.Key)
			e.word(trim[1])
			e.word(trim[2])
		}
	}
	if v.TTL != 0 {
		e.expire(v.Key, v.TTL)
	}
}

// trimCommands lists the commands that apply Bounds: each a name and the arguments after the key.
func (o *Options) trimCommands() (commands [][3]string) {
	if least := o.Bounds.MinScore; least != nil {
		commands = append(commands, [3]string{"ZREMRANGEBYSCORE", "-inf", "(" + strconv.FormatFloat(*least, 'g', -1, 64)})
	}
	switch n := o.Bounds.MaxLen; {
	case n == 0:
	case o.Type == value.ZSet:
		commands = append(commands, [3]string{"ZREMRANGEBYRANK", "0", strconv.Itoa(-n - 1)})
	case o.PushHead:
		commands = append(commands, [3]string{"LTRIM", "0", strconv.Itoa(n - 1)})
	default:
		commands = append(commands, [3]string{"LTRIM", strconv.Itoa(-n), "-1"})
	}
	return commands
}

// changeByScript calls changeScript, whose comment gives the arguments.
func (e *Encoder) changeByScript(v value.Value, digest uint64, from, to int) {
	keys := 1
	if e.Once() {
		keys = 2
	}
	// The first call of each request sends the text, so a server that lost it learns it again.
	if e.script == "" {
		e.script, e.scriptSum = e.changeScript()
	}
	args := 2 + keys + scriptArguments + (to-from)*e.width()
	if !e.request.hasScript || !e.Server.ScriptCache {
		e.request.hasScript = true
		e.command("EVAL", args)
		e.word(e.script)
	} else {
		e.command("EVALSHA", args)
		e.word(e.scriptSum)
	}
	e.number(int64(keys))
	e.arg(v.Key)
	if e.Once() {
		e.text = append(append(e.text[:0], "shardload:applied:1:{"...), route.Tag(route.Slot(v.Key))...)
		e.text = append(append(append(append(e.text, "}:"...), e.LoadID...), ':'), v.Key...)
		e.arg(e.text)
		e.request.Memory += keyMemory
	}
	e.number(v.TTL)
	e.record(digest, from)
	e.record(digest, to)
	if to == len(e.folder.Entries) {
		e.word("last")
	} else {
		e.word("")
	}
	e.entries(from, to)
}

// record adds the argument that stands for a key's record when that many entries are applied:
// the digest in 16 hex digits, then the count. It is empty while there is no record.
func (e *Encoder) record(digest uint64, applied int) {
	if e.text = e.text[:0]; applied > 0 && e.Once() {
		var bytes [8]byte
		binary.BigEndian.PutUint64(bytes[:], digest)
		e.text = strconv.AppendInt(hex.AppendEncode(e.text, bytes[:]), int64(applied), 10)
	}
	e.arg(e.text)
}

// Digest stands for the change that the entries in f make to key. Only a list's order counts.
func (o *Options) Digest(f *value.Folder, key []byte) uint64 {
	const odd = 0x9e3779b97f4a7c15
	digest := xxhash.Sum64(key) + uint64(o.Type)<<16 + uint64(o.Mode)<<8 + uint64(o.Combine)
	for _, entry := range f.Entries {
		if o.Type == value.List {
			digest = digest*odd + xxhash.Sum64(f.Name(entry))
		} else {
			digest += (xxhash.Sum64(f.Name(entry)) | 1) * xxhash.Sum64(f.Content(entry))
		}
	}
	return digest
}

// deletes adds one command that deletes the keys from from on, and returns where the next starts.
func (e *Encoder) deletes(batch *value.Batch, from int) (to int) {
	to = e.runOfKeys(batch, from)
	e.ask()
	e.freeAll(batch, from, to)
	e.step(Step{From: from, To: to})
	return to
}
