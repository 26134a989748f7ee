package doctor

import (
	"fmt"
	"math/bits"
	"strconv"

	"github.com/dustin/go-humanize"

	"shardload/internal/fault"
	"shardload/internal/resp"
)

const (
	largeCollection = 10_000

	// Beyond these a listpack is slow to search, so a higher limit is no advice.
	packableEntries, packableValue = 1024, 1024

	probedKeys = 200 // of each type, whose elements are measured
	leastLoose = 10
)

type asker func(commands ...[]string) ([]resp.Reply, error)

// kinds gives each collection's commands for its length and for some of its elements.
var kinds = map[string]struct {
	length string
	some   []string
}{
	"hash": {"HLEN", []string{"HRANDFIELD", "32", "WITHVALUES"}},
	"set":  {"SCARD", []string{"SRANDMEMBER", "32"}},
	"zset": {"ZCARD", []string{"ZRANDMEMBER", "32"}},
	"list": {length: "LLEN"},
}

// census is what the sampled collections of one type are like.
type census struct {
	all, loose       int // loose ones are not compact, though they have few entries
	probed, packable int // of the loose ones
	entries, longest int // the most among the packable ones
}

type dataCheck struct {
	do      asker
	types   map[string]*census
	large   int
	largest string
	most    int64
}

// checkData looks at the first keys that SCAN gives, which come in no order that matters.
func (n *node) checkData(do asker, sample int) error {
	c := dataCheck{do: do, types: map[string]*census{"hash": {}, "set": {}, "zset": {}, "list": {}}}
	cursor, seen := "0", 0
	for more := true; more; more = cursor != "0" && seen < sample {
		replies, err := c.ask([]string{"SCAN", cursor, "COUNT", strconv.Itoa(min(sample, 1000))})
		if err != nil {
			return err
		} else if len(replies[0].Array) != 2 {
			return resp.ErrProtocol
		}
		keys := replies[0].Array[1].Array
		if err := c.page(keys); err != nil {
			return err
		}
		cursor, seen = replies[0].Array[0].Text, seen+len(keys)
	}
	if cursor != "0" {
		n.cannotCheck(fmt.Sprintf("the keys beyond the first %s (--sample-keys)", humanize.Comma(int64(seen))))
	}
	if c.large > 0 {
		n.find(Warning, "large-collection", "spread it over several keys, or cut it with --max-len; read it only in ranges",
			"%d of the keys seen have over %s elements, such as %s with %s", c.large, humanize.Comma(largeCollection), fault.Quote(c.largest), humanize.Comma(c.most))
	}
	for _, name := range []string{"hash", "set", "zset"} {
		n.checkLimits(name, c.types[name])
	}
	return nil
}

// ask fails if the user may not look. A key that has changed or moved meanwhile only gives an empty reply.
func (c *dataCheck) ask(commands ...[]string) ([]resp.Reply, error) {
	if len(commands) == 0 {
		return nil, nil
	}
	replies, err := c.do(commands...)
	for _, reply := range replies {
		if code := reply.Err.Code(); code == "NOPERM" || code == "ERR" || code == "LOADING" {
			return nil, fmt.Errorf("%s is not allowed now", commands[0][0])
		}
	}
	return replies, err
}

func (c *dataCheck) page(keys []resp.Reply) error {
	var commands, probes [][]string
	for _, key := range keys {
		commands = append(commands, []string{"TYPE", key.Text})
	}
	types, err := c.ask(commands...)
	if err != nil {
		return err
	}
	var names []string
	commands = nil
	for i, t := range types {
		if kind, collection := kinds[t.Text]; collection {
			names, commands = append(names, t.Text), append(commands, []string{kind.length, keys[i].Text}, []string{"OBJECT", "ENCODING", keys[i].Text})
		}
	}
	replies, err := c.ask(commands...)
	if err != nil {
		return err
	}
	var probed []int
	for i, name := range names {
		key, length, encoding, t := commands[2*i][1], replies[2*i].Int, replies[2*i+1].Text, c.types[name]
		if t.all++; length > largeCollection {
			if c.large++; length > c.most {
				c.largest, c.most = key, length
			}
		}
		if (encoding == "hashtable" || encoding == "skiplist") && length <= packableEntries {
			if t.loose++; t.probed < probedKeys {
				t.probed++
				some := kinds[name].some
				probed, probes = append(probed, i), append(probes, append([]string{some[0], key}, some[1:]...))
			}
		}
	}
	samples, err := c.ask(probes...)
	for at, sample := range samples {
		longest := 0
		for _, element := range sample.Array {
			longest = max(longest, len(element.Text))
		}
		if i := probed[at]; longest <= packableValue {
			t := c.types[names[i]]
			t.packable, t.entries, t.longest = t.packable+1, max(t.entries, int(replies[2*i].Int)), max(t.longest, longest)
		}
	}
	return err
}

// checkLimits speaks up if a tenth of a type's keys would be compact under higher limits.
func (n *node) checkLimits(name string, t *census) {
	packable := t.loose * t.packable / max(t.probed, 1)
	if packable < leastLoose || 10*packable < t.all {
		return
	}
	fix := ""
	for _, limit := range []struct {
		setting string
		needed  int
	}{{name + "-max-listpack-entries", t.entries}, {name + "-max-listpack-value", t.longest}} {
		if present, err := strconv.Atoi(n.config[limit.setting]); err == nil && present < limit.needed {
			fix += fmt.Sprintf("CONFIG SET %s %d, ", limit.setting, 1<<bits.Len(uint(limit.needed-1)))
		}
	}
	if fix != "" {
		n.find(Warning, "listpack-limits", fix+"on the replicas too, and load again",
			"%d of %d keys of type %s are just too large to be compact, and take several times the memory", packable, t.all, name)
	}
}
