package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// patience is how long others are waited for once one server has answered.
const patience = time.Second

// answer is what came of asking one server.
type answer[T any] struct {
	value T
	err   error
}

// firstAnswer asks the servers in order and returns the first layout. It asks three at once, and
// twice as many as before whenever those have failed or are slow.
func firstAnswer(ctx context.Context, addrs []string, ask func(context.Context, string) (*Layout, error)) (*Layout, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan answer[*Layout], len(addrs))
	slow := time.NewTimer(0)
	defer slow.Stop()
	var failures []error
	var giveUp <-chan time.Time
	for asked := 0; len(failures) < len(addrs); {
		select {
		case <-slow.C:
			for _, addr := range addrs[asked:min(2*asked+3, len(addrs))] {
				asked++
				go func() {
					layout, err := ask(ctx, addr)
					answers <- answer[*Layout]{layout, err}
				}()
			}
			slow.Reset(patience / 5)
		case got := <-answers:
			if got.err == nil {
				return got.value, nil
			}
			if failures = append(failures, got.err); len(failures) == asked {
				slow.Reset(0)
			}
			if giveUp == nil && errors.Is(got.err, errUncovered) {
				giveUp = time.After(patience)
			}
		case <-giveUp:
			return nil, mostTelling(failures)
		}
	}
	return nil, mostTelling(failures)
}

// mostTelling picks the one error to show when no server gave a layout.
func mostTelling(failures []error) error {
	for _, err := range failures {
		if errors.Is(err, errUncovered) {
			return err
		}
	}
	for _, err := range failures {
		if Permanent(err) {
			return err
		}
	}
	if len(failures) > 1 {
		alive := max(slices.IndexFunc(failures, mayPass), 0)
		return fmt.Errorf("none of %d servers answered: %w", len(failures), failures[alive])
	}
	return failures[0]
}
