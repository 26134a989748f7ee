package e2e

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"shardload/internal/redistest"
)

// A change is one load, as flags and as what a plain model does for it.
type change struct {
	typ, mode, combine, push, from string
	maxLen, minScore               int // 0 is none
	ttl                            bool
}

// A modelRow is a key, a field, member or element, and a number.
type modelRow struct {
	key, name string
	number    int
}

// A modelKey keeps a string's number under the name "".
type modelKey struct {
	numbers map[string]int
	list    []string // oldest first
	expires bool
}

type model map[string]*modelKey

func (c change) flags() []string {
	flags := []string{"--format", "csv", "--type", c.typ, "--mode", c.mode, "--combine", c.combine, "--push", c.push, "--from", c.from}
	if c.maxLen > 0 {
		flags = append(flags, "--max-len", strconv.Itoa(c.maxLen))
	}
	if c.minScore != 0 {
		flags = append(flags, "--min-score", strconv.Itoa(c.minScore))
	}
	if c.ttl {
		flags = append(flags, "--ttl", "1h")
	}
	return flags
}

func (c change) csv(rows []modelRow) string {
	var text strings.Builder
	out := csv.NewWriter(&text)
	for _, r := range rows {
		cells := map[string][]string{
			"string": {r.key, strconv.Itoa(r.number)}, "hash": {r.key, r.name, strconv.Itoa(r.number)},
			"zset": {r.key, strconv.Itoa(r.number), r.name}, "set": {r.key, r.name}, "list": {r.key, r.name},
		}[c.typ]
		if c.mode == "remove" {
			if cells = []string{r.key, r.name}; c.typ == "string" {
				cells = cells[:1]
			}
		}
		out.Write(cells)
	}
	out.Flush()
	return text.String()
}

func (m model) apply(c change, rows []modelRow) {
	touched := map[string]bool{}
	for _, r := range rows {
		if m[r.key] == nil || c.mode == "replace" && !touched[r.key] {
			m[r.key] = &modelKey{numbers: map[string]int{}}
		}
		touched[r.key] = true
		m[r.key].applyRow(c, r)
	}
	for key := range touched {
		k := m[key]
		k.expires = k.expires || c.ttl
		maps.DeleteFunc(k.numbers, func(_ string, n int) bool { return c.minScore != 0 && n < c.minScore })
		if ranked := k.ranked(); c.maxLen > 0 {
			k.list = k.list[max(len(k.list)-c.maxLen, 0):]
			for _, low := range ranked[:max(len(ranked)-c.maxLen, 0)] {
				delete(k.numbers, low.Member)
			}
		}
		if len(k.numbers)+len(k.list) == 0 {
			delete(m, key)
		}
	}
}

func (k *modelKey) applyRow(c change, r modelRow) {
	if c.typ == "string" {
		r.name = ""
	}
	old, had := k.numbers[r.name]
	switch {
	case c.typ == "list" && c.mode == "remove":
		at := slices.Index(k.list, r.name)
		for i, element := range k.list {
			if element == r.name && c.from == "newest" {
				at = i
			}
		}
		if at >= 0 {
			k.list = slices.Delete(k.list, at, at+1)
		}
	case c.typ == "list":
		k.list = append(k.list, r.name)
	case c.mode == "remove":
		delete(k.numbers, r.name)
	case !had:
		k.numbers[r.name] = r.number
	default:
		k.numbers[r.name] = map[string]int{
			"last": r.number, "first": old, "sum": old + r.number, "min": min(old, r.number), "max": max(old, r.number),
		}[c.combine]
	}
}

func (k *modelKey) ranked() (members []redistest.Scored) {
	for name, n := range k.numbers {
		members = append(members, redistest.Scored{Member: name, Score: float64(n)})
	}
	slices.SortFunc(members, func(a, b redistest.Scored) int {
		return cmp.Or(cmp.Compare(a.Score, b.Score), cmp.Compare(a.Member, b.Member))
	})
	return members
}

// data is the model as a snapshot in which a TTL is 1 or 0.
func (m model) data(typ, push string) redistest.Data {
	data := redistest.Data{}
	for key, k := range m {
		v := redistest.Value{Type: typ}
		switch typ {
		case "string":
			v.String = strconv.Itoa(k.numbers[""])
		case "hash":
			v.Hash = map[string]string{}
			for name, n := range k.numbers {
				v.Hash[name] = strconv.Itoa(n)
			}
		case "set":
			v.Set = slices.Sorted(maps.Keys(k.numbers))
		case "zset":
			v.ZSet = k.ranked()
		case "list":
			if v.List = slices.Clone(k.list); push == "head" {
				slices.Reverse(v.List)
			}
		}
		if k.expires {
			v.TTL = 1
		}
		data[key] = v
	}
	return data
}

// usersData is a snapshot without shardload's own keys, in which a TTL is 1 or 0.
func usersData(t testing.TB, servers ...*redistest.Server) redistest.Data {
	data := redistest.Snapshot(t, servers...)
	for key, v := range data {
		v.TTL = min(v.TTL, 1)
		if data[key] = v; strings.HasPrefix(key, "shardload:") {
			delete(data, key)
		}
	}
	return data
}

// changesOf lists every way to change keys of a type.
func changesOf(typ, push string) (changes []change) {
	combines, bounds := []string{"last"}, []change{{}}
	if typ != "set" && typ != "list" {
		combines = []string{"last", "first", "sum", "min", "max"}
	}
	if typ == "list" {
		bounds = append(bounds, change{maxLen: 9})
	}
	if typ == "zset" {
		bounds = append(bounds, change{maxLen: 5, minScore: -4})
	}
	for _, mode := range []string{"replace", "merge"} {
		for _, combine := range combines {
			for _, b := range bounds {
				changes = append(changes, change{typ, mode, combine, push, "oldest", b.maxLen, b.minScore, false})
			}
		}
	}
	changes = append(changes, change{typ, "merge", "last", push, "oldest", 0, 0, true})
	return append(changes, change{typ: typ, mode: "remove", combine: "last", push: push, from: "oldest"},
		change{typ: typ, mode: "remove", combine: "last", push: push, from: "newest"})
}

// modelRows are in no order. One key is large enough to go in pieces.
func modelRows(random *rand.Rand, typ string) (rows []modelRow) {
	scale := 1
	if typ != "zset" { // where numbers are exact past 53 bits
		scale = 1 << 52
	}
	for range 300 {
		rows = append(rows, modelRow{fmt.Sprint("k ", random.IntN(70)), fmt.Sprint("n,", random.IntN(9)), (random.IntN(3)-1)*scale + random.IntN(21) - 10})
	}
	for range 1500 {
		rows = append(rows, modelRow{"large1", fmt.Sprint(random.IntN(3000)), random.IntN(21) - 10})
	}
	random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return rows
}

func checkChangesAgainstModel(t *testing.T, seed uint64, servers []*redistest.Server, target ...string) {
	random := rand.New(rand.NewPCG(seed, 7))
	for _, kind := range [][2]string{{"string", "tail"}, {"hash", "tail"}, {"set", "tail"}, {"zset", "tail"}, {"list", "tail"}, {"list", "head"}} {
		for _, server := range servers {
			server.Do("FLUSHALL")
		}
		changes, m := changesOf(kind[0], kind[1]), model{}
		random.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
		for i, c := range changes {
			rows := modelRows(random, c.typ)
			m.apply(c, rows)
			args := slices.Concat([]string{"load", "-", "--load-id", fmt.Sprint("load-", i)}, c.flags(), target)
			for range 2 { // the second run must change nothing
				run(t, c.csv(rows), "loader", args...).wantStatus(t, 0)
			}
			if diff := gocmp.Diff(m.data(c.typ, c.push), usersData(t, servers...)); diff != "" {
				t.Fatalf("seed %d, after %v (-model +servers):\n%.3000s", seed, args, diff)
			}
		}
	}
}

func TestCompatChangesAgreeWithModel(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	checkChangesAgainstModel(t, 1, []*redistest.Server{server}, "--redis", server.Addr)
}

func TestChangesAgreeWithModelOnCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0)
	checkChangesAgainstModel(t, 2, cluster.Masters, "--redis", cluster.Addr)
}

func TestChangesAgreeWithModelOnShards(t *testing.T) {
	t.Parallel()
	servers, file := []*redistest.Server{redistest.Start(t), redistest.Start(t)}, filepath.Join(t.TempDir(), "shards.toml")
	text := "scheme = \"mod\"\n"
	for i, server := range servers {
		text += fmt.Sprintf("[[shard]]\nname = \"s%d\"\nmaster = %q\n", i, server.Addr)
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	checkChangesAgainstModel(t, 3, servers, "--shards", file)
}

// Only the last piece of such a key goes by script, so a request does not begin with one.
func TestBoundedMergeOfALargeKeyOnAFreshServer(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var rows strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&rows, "top\t%d\tm%[1]d\n", i)
	}
	run(t, rows.String(), "loader", "load", "-", "--redis", server.Addr, "--type", "zset", "--mode", "merge", "--max-len", "2", "--retry-for", "5s").wantStatus(t, 0)
	if got := fmt.Sprint(server.Do("ZRANGE", "top", 0, -1)); got != "[m1498 m1499]" {
		t.Errorf("the key holds %.80s", got)
	}
}
