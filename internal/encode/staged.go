package encode

import (
	"time"

	"shardload/internal/value"
)

// stagingTTL is how long a staging key outlives its last piece, should its writer die.
const stagingTTL = 10 * time.Minute

// CodeIncomplete starts the error for a staging key that lacks a piece. The value must be sent again.
const CodeIncomplete = "INCOMPLETE"

// commitScript moves a complete staging key into place. A replay finds it gone and changes nothing.
//
// A Cluster checks each call anew, so in a moving slot it would allow the first and refuse the rename.
// A third key that never exists makes it refuse the whole script there.
//
//	KEYS: staging key, key, none    ARGV: length command, length, free command, TTL
const commitScript = `if redis.call(ARGV[1], KEYS[1]) ~= tonumber(ARGV[2]) then
return redis.error_reply('` + CodeIncomplete + ` the staging key lacks a piece') end
redis.call(ARGV[3], KEYS[2])
redis.call('RENAME', KEYS[1], KEYS[2])
if ARGV[4] == '0' then redis.call('PERSIST', KEYS[2]) else redis.call('PEXPIRE', KEYS[2], ARGV[4]) end
return 1`

// staged builds value number i in pieces that readers cannot see, and renames it into place.
// It never sends ASKING: the rename has two keys, so it must wait until a moving slot has moved.
func (e *Encoder) staged(v value.Value, i int) error {
	e.fold(v)
	staging, length := e.Output.StagingKey(v.Key), len(e.folder.Entries)
	for n := 0; n < length; {
		// Any piece may be the one that creates the key, which must never be without a TTL.
		e.command("MULTI", 0)
		n = e.piece(staging, n)
		e.expire(staging, stagingTTL.Milliseconds())
		e.command("EXEC", 0)
		e.step(Step{From: i, To: i + 1, Partial: true})
		if e.request.Size() >= requestBytes {
			if err := e.flush(); err != nil {
				return err
			}
		}
	}
	if !e.Server.Script {
		return e.commitByWatch(staging, v, i)
	}
	e.command("EVAL", 9)
	e.word(commitScript)
	e.number(3)
	e.arg(staging)
	e.arg(v.Key)
	e.word(string(staging) + ":none")
	e.word(kinds[e.Type].length)
	e.number(int64(length))
	e.word(e.freeCommand())
	e.number(v.TTL)
	e.step(Step{From: i, To: i + 1})
	return nil
}

// commitByWatch does the work of commitScript at the price of a round trip.
func (e *Encoder) commitByWatch(staging []byte, v value.Value, i int) error {
	e.command("WATCH", 1)
	e.arg(staging)
	e.command(kinds[e.Type].length, 1)
	e.arg(staging)
	e.step(Step{From: i, To: i + 1, Partial: true, Want: int64(len(e.folder.Entries))})
	e.request.Await = true
	if err := e.flush(); err != nil {
		return err
	}
	e.command("MULTI", 0)
	e.command(e.freeCommand(), 1)
	e.arg(v.Key)
	e.command("RENAME", 2)
	e.arg(staging)
	e.arg(v.Key)
	if v.TTL != 0 {
		e.expire(v.Key, v.TTL)
	} else {
		e.command("PERSIST", 1)
		e.arg(v.Key)
	}
	e.command("EXEC", 0)
	e.step(Step{From: i, To: i + 1, Watched: true})
	return nil
}
