package capacity

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"shardload/internal/fleet"
)

const (
	lookupBatch   = 1000
	lookupSamples = 500 // elements of a collection that the server measures, which keeps the command short
)

// Tally adds up the keys that a load would write to one master, and the ones of the same names that it holds.
type Tally struct {
	Keys  int64
	Bytes float64 // of all keys
	Fresh float64 // of those that the master does not hold yet
	Held  float64 // of the old values of the others
	Blind bool    // the master would not tell, so Fresh and Held are too low

	client *redis.Client // nil where no key can be there already
	asked  []lookup
}

type lookup struct {
	key   string
	bytes float64
}

// NewTally makes a Tally for m. With lookUp it asks m about each key.
func (m *Master) NewTally(servers *fleet.Fleet, lookUp bool) *Tally {
	if !lookUp || m.Info.Keys() == 0 {
		return &Tally{}
	}
	return &Tally{client: servers.Client(m.Master)}
}

// Add counts a key that will take so many bytes.
func (t *Tally) Add(ctx context.Context, key []byte, bytes float64) {
	t.Keys++
	if t.Bytes += bytes; t.client == nil {
		t.Fresh += bytes
	} else if t.asked = append(t.asked, lookup{string(key), bytes}); len(t.asked) == lookupBatch {
		t.Flush(ctx)
	}
}

// Flush completes Fresh and Held. Call it after the last Add.
func (t *Tally) Flush(ctx context.Context) {
	asked := t.asked
	if t.asked = t.asked[:0]; len(asked) == 0 || t.Blind {
		return
	}
	pipe, usages := t.client.Pipeline(), make([]*redis.IntCmd, len(asked))
	for i, l := range asked {
		usages[i] = pipe.MemoryUsage(ctx, l.key, lookupSamples)
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	for i, usage := range usages {
		if errors.Is(usage.Err(), redis.Nil) {
			t.Fresh += asked[i].bytes
		} else if t.Held += float64(usage.Val()); usage.Err() != nil {
			t.Blind = true
		}
	}
}
