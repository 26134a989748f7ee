package hadoop

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

// Reporter speaks Hadoop's protocol on stderr. Outside Hadoop it is silent.
// It is given only numbers and fixed words, never users' text.
type Reporter struct {
	Task Task
	Err  io.Writer
}

// Count raises a counter in the group "shardload".
func (r Reporter) Count(name string, amount int64) {
	if r.Task.Streaming && amount != 0 {
		_, _ = fmt.Fprintf(r.Err, "reporter:counter:shardload,%s,%d\n", name, amount)
	}
}

// Heartbeat reports status until stop is called, which keeps Hadoop from killing a task that is
// waiting for Redis. That disarms Hadoop's timeout, so it keeps one of its own: the context ends
// once the status has stayed the same for that long, plus grace.
func (r Reporter) Heartbeat(ctx context.Context, grace time.Duration, status func() string) (_ context.Context, stop func()) {
	if !r.Task.Streaming {
		return ctx, func() {}
	}
	timeout, interval := r.Task.Timeout(), 10*time.Second
	if timeout > 0 {
		interval = min(interval, timeout/4)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		last, changed := "", time.Now()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
			}
			if now := status(); now != last {
				last, changed = now, time.Now()
			}
			_, _ = fmt.Fprintf(r.Err, "reporter:status:%s\n", last)
			if timeout > 0 && time.Since(changed) > timeout+grace {
				cancel(fmt.Errorf("stalled at %s: nothing was read or confirmed for %v (mapreduce.task.timeout plus --retry-for)", last, timeout+grace))
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		beating.Wait()
	}
}
