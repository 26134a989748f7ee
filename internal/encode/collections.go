package encode

import (
	"bytes"

	"shardload/internal/value"
)

const (
	// A piece is what one command may carry and still take the server about a millisecond at most.
	pieceEntries = 2000
	pieceBytes   = 256 << 10

	// So much may share one MULTI, which spreads its cost.
	transactionKeys, transactionBytes = 16, 4 << 10
)

// replaceScript stands in for MULTI behind proxies. Its first write is a trial: once a script has
// written, the server no longer refuses it for lack of memory, and an error undoes nothing.
//
//	KEYS: key    ARGV: add command, free command, TTL, elements in an entry, elements...
const replaceScript = `local tried = redis.pcall(ARGV[1], KEYS[1], unpack(ARGV, 5, 4 + ARGV[4]))
if type(tried) == 'table' and tried.err and not tried.err:find('WRONGTYPE') then return tried end
redis.call(ARGV[2], KEYS[1])
for i = 5, #ARGV, 1000 do redis.call(ARGV[1], KEYS[1], unpack(ARGV, i, math.min(i + 999, #ARGV))) end
if ARGV[3] ~= '0' then redis.call('PEXPIRE', KEYS[1], ARGV[3]) end
return 1`

// collections is next for collections that replace their keys.
func (e *Encoder) collections(batch *value.Batch, from int) (to int, err error) {
	v, server := batch.At(from), &e.Server
	// RESTORE REPLACE frees the old value on the main thread, however large it is. So keys are first
	// taken to be new, and once one proves not to be, each is unlinked in a transaction.
	unlinkFirst := e.care.Occupied && !server.LazyFree && server.Unlink
	switch large := e.mayBeLarge(v); {
	case large && server.Staging:
		return from + 1, e.staged(v, from)
	case server.DumpVersion > 0 && (!server.Multi || !unlinkFirst && !large):
		e.ask()
		e.restore(v, e.care.Occupied || server.LazyFree)
	case server.Multi:
		return e.transaction(batch, from), nil
	default:
		e.ask()
		e.scripted(v)
	}
	e.step(Step{From: from, To: from + 1})
	return from + 1, nil
}

// mayBeLarge reports whether v could be too much for one command. A list's dump is only copied.
func (e *Encoder) mayBeLarge(v value.Value) bool {
	copied := e.Type == value.List && e.Server.DumpVersion >= dumpListpacks
	return len(v.Body) > pieceBytes || v.Len > pieceEntries && !copied
}

func (e *Encoder) restore(v value.Value, replace bool) {
	e.fold(v)
	e.reckon(len(e.folder.Entries))
	if replace {
		e.command("RESTORE", 4)
	} else {
		e.command("RESTORE", 3)
	}
	e.arg(v.Key)
	e.number(v.TTL)
	e.arg(e.dump())
	if replace {
		e.word("REPLACE")
	}
}

func (e *Encoder) transaction(batch *value.Batch, from int) (to int) {
	to = e.transactionEnd(batch, from)
	e.ask()
	e.command("MULTI", 0)
	e.freeAll(batch, from, to)
	for i := from; i < to; i++ {
		v := batch.At(i)
		if e.Server.DumpVersion > 0 && !e.mayBeLarge(v) {
			e.restore(v, false)
			continue
		}
		e.fold(v)
		for n := 0; n < len(e.folder.Entries); {
			n = e.piece(v.Key, n)
		}
		if v.TTL != 0 {
			e.expire(v.Key, v.TTL)
		}
	}
	e.command("EXEC", 0)
	e.step(Step{From: from, To: to})
	return to
}

// transactionEnd finds the end of the values that can share a MULTI with the one at from.
func (e *Encoder) transactionEnd(batch *value.Batch, from int) (to int) {
	size := len(batch.At(from).Body)
	for to = from + 1; !e.Server.Cluster && to < min(batch.Len(), from+transactionKeys) && size < transactionBytes; to++ {
		v := batch.At(to)
		if size += len(v.Body); e.mayBeLarge(v) || v.Len == 0 {
			break
		}
		for earlier := from; earlier < to; earlier++ {
			if bytes.Equal(batch.Key(earlier), v.Key) { // all keys are freed first
				return to
			}
		}
	}
	return to
}

func (e *Encoder) scripted(v value.Value) {
	e.fold(v)
	entries := len(e.folder.Entries)
	e.command("EVAL", 7+entries*e.width())
	e.word(replaceScript)
	e.number(1)
	e.arg(v.Key)
	e.word(kinds[e.Type].add)
	e.word(e.freeCommand())
	e.number(v.TTL)
	e.number(int64(e.width()))
	e.entries(0, entries)
}

// piece adds one command that adds entries from number from on to key, and returns where it stopped.
func (e *Encoder) piece(key []byte, from int) (to int) {
	to = e.pieceEnd(from, pieceEntries/4)
	e.command(kinds[e.Type].add, 1+(to-from)*e.width())
	e.arg(key)
	e.entries(from, to)
	return to
}

// pieceEnd finds the end of a piece of at most that many entries.
func (e *Encoder) pieceEnd(from, most int) (to int) {
	f, size := &e.folder, 0
	for to = from; to < min(len(f.Entries), from+most) && size < pieceBytes; to++ {
		entry := f.Entries[e.nthToSend(to)]
		size += len(f.Name(entry)) + len(f.Content(entry))
	}
	return to
}

// entries adds folded entries as the arguments that the type's add command takes.
func (e *Encoder) entries(from, to int) {
	f, shape := &e.folder, e.Shape()
	for n := from; n < to; n++ {
		i := e.nthToSend(n)
		if shape == value.ZSet {
			e.arg(e.scoreText(i))
		}
		e.arg(f.Name(f.Entries[i]))
		if shape == value.Hash {
			e.arg(f.Content(f.Entries[i]))
		}
	}
	e.reckon(to - from)
}

// reckon counts the server's overhead for a key and that many of the folded entries.
func (e *Encoder) reckon(entries int) {
	e.request.Memory += keyMemory
	if !e.compact() || e.Mode == Merge {
		e.request.Memory += entries * entryMemory
	}
}

func (e *Encoder) freeCommand() string {
	if e.Server.Unlink {
		return "UNLINK"
	}
	return "DEL"
}

func (e *Encoder) freeAll(batch *value.Batch, from, to int) {
	e.command(e.freeCommand(), to-from)
	for i := from; i < to; i++ {
		e.arg(batch.Key(i))
	}
}

func (e *Encoder) expire(key []byte, ttl int64) {
	e.command("PEXPIRE", 2)
	e.arg(key)
	e.number(ttl)
}
