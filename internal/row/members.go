package row

import (
	"cmp"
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

// absent is called once all chunks are parsed.
func (m *members) absent() (a Absent) {
	for _, name := range slices.Sorted(maps.Keys(m.met)) {
		if !m.met[name] {
			a.Names = append(a.Names, name)
		}
	}
	if a.Names != nil && len(m.sample) > 0 {
		a.Seen = listNames(slices.Sorted(maps.Keys(m.sample)))
	}
	return a
}

// Absent is the JSON members that flags name, and that no row of some input has.
type Absent struct {
	Names []string `json:"names"`
	Seen  string   `json:"seen"` // the members of its first rows, for a message
}

// And is what two inputs both lack. Each must have rows, since one without lacks nothing.
func (a Absent) And(b Absent) Absent {
	names := slices.DeleteFunc(slices.Clone(a.Names), func(name string) bool { return !slices.Contains(b.Names, name) })
	return Absent{names, cmp.Or(a.Seen, b.Seen)}
}

// String lists the names, quoted.
func (a Absent) String() string {
	var quoted []string
	for _, name := range a.Names {
		quoted = append(quoted, fault.Quote(name))
	}
	return strings.Join(quoted, " or ")
}

// Err takes the names for misspellings, as is right for the whole input of a job.
func (a Absent) Err() error {
	if len(a.Names) == 0 || a.Seen == "" {
		return nil
	}
	return fault.Inputf("no row has a member %v; the first rows have %s (if it is meant to be absent, list the members in use with --columns)", a, a.Seen)
}
