package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shardload/internal/resp"
)

// plainHangUps is how long a server may keep hanging up on a plain connection. One that wants TLS
// does so for ever, and its user should hear of it soon.
const plainHangUps = 2 * time.Second

// mayPass reports whether err comes from a server that is there and may soon be ready.
// One that cannot be reached, or says nothing, is more likely a wrong address.
func mayPass(err error) bool {
	_, replied := errors.AsType[resp.Error](err)
	return !Permanent(err) && (replied || errors.Is(err, errHungUp) || errors.Is(err, errFailover) || errors.Is(err, errUncovered))
}

// waitOut calls try until it succeeds, fails in a way that will not pass, or has failed for retryFor.
func waitOut(ctx context.Context, retryFor time.Duration, try func(context.Context) error) error {
	began := time.Now()
	otherwise := began // when it last did anything but hang up
	for pause := time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := try(ctx)
		if !errors.Is(err, errPlainHangUp) {
			otherwise = time.Now()
		}
		waited := time.Since(began)
		switch {
		case err == nil || retryFor == 0 || !mayPass(err) || time.Since(otherwise) > plainHangUps:
			return err
		case waited >= retryFor:
			return GaveUp(waited, err)
		}
		if err := Sleep(ctx, min(pause, retryFor-waited)); err != nil {
			return err
		}
	}
}

// Sleep pauses between two tries, or returns the cause if ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
		return nil
	}
}

// GaveUp is the error for a fault that has outlasted --retry-for.
func GaveUp(waited time.Duration, cause error) error {
	return fmt.Errorf("gave up after %v: %w (--retry-for waits longer)", waited.Round(100*time.Millisecond), cause)
}
