package value

import (
	"time"

	"github.com/cespare/xxhash/v2"
)

// Expiry decides how long keys live.
type Expiry struct {
	Default time.Duration // for a key whose rows give no TTL; 0 is for ever
	Jitter  time.Duration // the most that is added, so that keys do not all expire at once
}

// Of is v's TTL in milliseconds, or 0 for none. The jitter follows from the key, so every attempt agrees.
func (e Expiry) Of(v Value) int64 {
	ttl := v.TTL
	if ttl == 0 {
		ttl = e.Default.Milliseconds()
	}
	if ttl == 0 || e.Jitter == 0 {
		return ttl
	}
	return ttl + int64(xxhash.Sum64(v.Key)%uint64(e.Jitter.Milliseconds()+1))
}
