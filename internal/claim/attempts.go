package claim

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/scan"
)

// The attempts of a task share a hash from attempt to rows read. The 1 is the format version.
const (
	attemptsPrefix = "shardload:attempts:1:"
	attemptsTTL    = time.Hour

	twinCheck = "that this attempt was not cut off inside its last key"
)

// AttemptOptions configure Attempts.
type AttemptOptions struct {
	Task, Attempt string
	// MayHaveTwin says that another attempt may start when this one has succeeded, and will need its record.
	MayHaveTwin bool
	RetryFor    time.Duration
	// OnUnchecked is told at most once that the check cannot be made.
	OnUnchecked func(check string)
}

// Attempts lets the attempts of one task compare how far they have read.
//
// An attempt cannot tell the end of its input from a cut, so its last key may be only a part. But
// each attempt announces its rows before it writes any of them, and writes its last key only if
// no other has announced more, under a WATCH that began before it looked:
//
//	cut off:   WATCH k ─── look ─────────────── EXEC
//	winner:    announce ── SET k                          the look sees it, and the attempt fails
//	winner:                       announce ── SET k       EXEC aborts, and the next look sees it
//	winner:                       announce ──────────── SET k       the whole value comes later
//
// Call Announce before each write, WriteLast for the last key, and Close after a complete load.
type Attempts struct {
	opts      AttemptOptions
	servers   *fleet.Fleet
	record    string
	rows      int64
	unguarded bool
}

// NewAttempts stores nothing yet.
func NewAttempts(servers *fleet.Fleet, opts AttemptOptions) *Attempts {
	return &Attempts{opts: opts, servers: servers, record: attemptsPrefix + opts.Task}
}

// Announce tells the other attempts that this one has read so many more rows.
func (a *Attempts) Announce(ctx context.Context, rows int64) error {
	first := a.rows == 0
	a.rows += rows
	return a.try(ctx, func() error {
		home := a.servers.Home()
		if first { // nothing is stored unless it can be made to expire
			if err := home.PExpire(ctx, a.record, attemptsTTL).Err(); err != nil {
				return passing(err)
			}
		}
		pipe := home.Pipeline()
		pipe.HSet(ctx, a.record, a.opts.Attempt, a.rows)
		pipe.PExpire(ctx, a.record, attemptsTTL)
		_, err := pipe.Exec(ctx)
		return passing(err)
	})
}

// try repeats step through passing faults, and gives up the guard if the server does not allow it.
func (a *Attempts) try(ctx context.Context, step func() error) error {
	if a.unguarded {
		return nil
	}
	again := false
	err := scan.Retry(ctx, a.opts.RetryFor, func() error {
		if again {
			_, _ = a.servers.Refresh(ctx) // the step will tell
		}
		again = true
		return step()
	})
	if a.unguarded = denied(err); a.unguarded {
		a.opts.OnUnchecked(twinCheck + " (WATCH, RENAME or keys under shardload: are not allowed)")
		return nil
	}
	return err
}

// passing marks the errors that may pass.
func passing(err error) error {
	if err == nil {
		return nil
	}
	if err = fmt.Errorf("comparing this attempt with its twins: %w", err); denied(err) || errorCode(err) == "OOM" {
		return err
	}
	return scan.Transient(err)
}

// look fails if another attempt has read further.
func (a *Attempts) look(ctx context.Context, key []byte) error {
	attempts, err := a.servers.Home().HGetAll(ctx, a.record).Result()
	for attempt, text := range attempts {
		if rows, _ := strconv.ParseInt(text, 10, 64); rows > a.rows {
			return fault.Inputf("the input ends after %d rows, but %s of the same task has read %d: this attempt was cut off, so it leaves key %s alone",
				a.rows, fault.Quote(attempt), rows, fault.Quote(key))
		}
	}
	return passing(err)
}

// Close deletes the record, unless a twin may need it. If that fails, it expires.
func (a *Attempts) Close(ctx context.Context) {
	if home := a.servers.Home(); a.rows > 0 && (a.unguarded || !a.opts.MayHaveTwin) && home.HLen(ctx, a.record).Val() == 1 {
		home.HDel(ctx, a.record, a.opts.Attempt)
	}
}
