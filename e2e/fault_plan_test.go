package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"shardload/internal/redistest"
)

// A loadPlan is input for the reducer, and the data that a plain model says it must leave.
type loadPlan struct {
	flags  []string
	rows   string
	want   redistest.Data // a TTL above 0 means that the key must expire
	before *loadPlan      // in the soak, loaded first and without faults; want covers what it leaves

	needsRouting bool // the reducer takes the rows only as routed lines
}

// A planShape describes a replace load of about 250 bytes a key.
type planShape struct {
	kind  string
	keys  int
	key   func(i int) string // spreadKey if nil
	large int                // one collection in so many needs a staging key
	ttl   bool
}

var planKinds = []string{"string", "hash", "set", "zset", "list"}

// spreadKey suits every scheme. It uses few slots, so that strings leave for a Cluster before the input ends.
func spreadKey(i int) string { return fmt.Sprintf("{t%d}é:%d", i%planTags, i) }

const planTags = 24

func planOf(kind string, keys int) loadPlan {
	return planShape{kind: kind, keys: keys}.plan(rand.New(rand.NewPCG(1, 2)))
}

func (s planShape) plan(random *rand.Rand) loadPlan {
	p := loadPlan{flags: []string{"--type", s.kind}, want: redistest.Data{}}
	if s.key == nil {
		s.key = spreadKey
	}
	var ttl time.Duration
	if s.ttl {
		p.flags, ttl = append(p.flags, "--ttl", "1h"), time.Hour
	}
	var rows strings.Builder
	for i := range s.keys {
		key, entries := s.key(i), 5
		if s.large > 0 && i%s.large == s.large/2 {
			entries = 2500
		}
		v := redistest.Value{Type: s.kind, TTL: ttl}
		if s.kind == "string" {
			// A recent key comes again, so that a retry that overtakes a later row shows.
			if i > 0 && random.IntN(4) == 0 {
				key = s.key(i - 1 - random.IntN(min(i, 1000)))
			}
			v.String = fmt.Sprintf("%0230d", random.Uint64())
			fmt.Fprintf(&rows, "%s\t%s\n", key, v.String)
		} else {
			fillCollection(&v, &rows, key, entries, random)
		}
		p.want[key] = v
	}
	p.rows = rows.String()
	return p
}

func fillCollection(v *redistest.Value, rows *strings.Builder, key string, entries int, random *rand.Rand) {
	last := map[string]int{}
	for range entries {
		name, number := fmt.Sprintf("%040d", random.IntN(10*entries)), random.IntN(1000)
		last[name] = number
		switch v.Type {
		case "hash":
			fmt.Fprintf(rows, "%s\t%s\t%d\n", key, name, number)
		case "zset":
			fmt.Fprintf(rows, "%s\t%d\t%s\n", key, number, name)
		case "list":
			v.List = append(v.List, name)
			fallthrough
		default:
			fmt.Fprintf(rows, "%s\t%s\n", key, name)
		}
	}
	names := slices.Sorted(maps.Keys(last))
	switch v.Type {
	case "hash":
		v.Hash = map[string]string{}
		for _, name := range names {
			v.Hash[name] = fmt.Sprint(last[name])
		}
	case "set":
		v.Set = names
	case "zset":
		for _, name := range names {
			v.ZSet = append(v.ZSet, redistest.Scored{Member: name, Score: float64(last[name])})
		}
		slices.SortStableFunc(v.ZSet, func(a, b redistest.Scored) int { return cmp.Compare(a.Score, b.Score) })
	}
}

// check ends the test unless got is exactly the planned data. Of shardload's own keys, those that expire may remain.
func (p loadPlan) check(t testing.TB, got redistest.Data) {
	t.Helper()
	var wrong []string
	for key, v := range got {
		if _, planned := p.want[key]; !planned && (!strings.HasPrefix(key, "shardload:") || v.TTL == 0) {
			wrong = append(wrong, key)
		}
	}
	for key, want := range p.want {
		v := got[key]
		if v.TTL, want.TTL = min(v.TTL, 1), min(want.TTL, 1); !reflect.DeepEqual(v, want) {
			wrong = append(wrong, key)
		}
	}
	if len(wrong) > 0 {
		key := slices.Min(wrong)
		t.Fatalf("%d of %d keys are wrong, such as %q:\n got %.600s\nwant %.600s",
			len(wrong), len(p.want), key, fmt.Sprint(got[key]), fmt.Sprint(p.want[key]))
	}
}

// load runs the reducer on all the rows.
func (p loadPlan) load(t testing.TB, flags ...string) result {
	t.Helper()
	return run(t, p.rows, "reducer", slices.Concat(p.flags, flags)...)
}
