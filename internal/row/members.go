package row

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"shardload/internal/fault"
)

// A message lists the members on the first lines of each source, up to so many.
const sampledLines, sampledNames = 100, 100

// members catches a misspelt name in a column flag. A JSON row may leave any member out,
// so only the whole input can show that one does not exist. It is safe for concurrent use.
type members struct {
	mu     sync.Mutex
	met    map[string]bool // for each name that a flag gives, whether a row had it
	sample map[string]bool
}

func newMembers() *members { return &members{met: map[string]bool{}, sample: map[string]bool{}} }

// add takes what one chunk held: the columns that are not nil in spellings, and some names.
func (m *members) add(l *layout, spellings, sample [][]byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, name := range l.names {
		unread := l.opts.Remove && (i == l.ttl || i == l.score)
		if l.used(i) && !unread {
			m.met[name] = m.met[name] || i < len(l.constants) || spellings[i] != nil
		}
	}
	for _, name := range sample {
		if len(m.sample) < sampledNames && !m.sample[string(name)] {
			m.sample[string(name)] = true
		}
	}
}

// check is called once all chunks are parsed.
func (m *members) check() error {
	var missing []string
	for _, name := range slices.Sorted(maps.Keys(m.met)) {
		if !m.met[name] {
			missing = append(missing, fault.Quote(name))
		}
	}
	if missing == nil || len(m.sample) == 0 {
		return nil
	}
	return fault.Inputf("no row has a member %s; the first rows have %s (if it is meant to be absent, list the members in use with --columns)",
		strings.Join(missing, " or "), listNames(slices.Sorted(maps.Keys(m.sample))))
}
