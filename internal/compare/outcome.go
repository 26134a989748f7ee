package compare

import (
	"sync"

	"shardload/internal/fault"
)

// The kinds of problem.
const (
	Missing   = "missing"
	Different = "different"
	Extra     = "extra"
)

// Problem is a key that is not as it should be.
type Problem struct {
	Kind   string `json:"kind"`
	Key    string `json:"key"`
	Detail string `json:"detail,omitempty"`
	Server string `json:"server,omitempty"`
}

// String is the problem as one line of ASCII.
func (p Problem) String() string {
	line := p.Kind + " " + fault.Quote(p.Key)
	if p.Server != "" {
		line += " on " + p.Server
	}
	if p.Detail != "" {
		line += ": " + p.Detail
	}
	return line
}

// examplesKept is how many problems of each kind an Outcome lists.
const examplesKept = 10

// Outcome counts users' keys. One that is wrong on several replicas counts once.
type Outcome struct {
	Checked   int64     `json:"checked"`
	Missing   int64     `json:"missing"`
	Different int64     `json:"different"`
	Extra     int64     `json:"extra"`
	Examples  []Problem `json:"examples"`
}

type tally struct {
	mu sync.Mutex
	Outcome
}

func (t *tally) add(checked int64, problems ...Problem) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Checked += checked
	counted := map[string]bool{}
	for _, p := range problems {
		if counted[p.Key] {
			continue
		}
		counted[p.Key] = true
		count := &t.Different
		switch p.Kind {
		case Missing:
			count = &t.Missing
		case Extra:
			count = &t.Extra
		}
		if *count++; *count <= examplesKept {
			t.Examples = append(t.Examples, p)
		}
	}
}
