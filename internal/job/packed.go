package job

import (
	"fmt"

	"shardload/internal/keyspace"
	"shardload/internal/value"
)

// pack turns string rows into a version's stored form: compressed, or entries of buckets, or both.
func pack(space *keyspace.Space, into, rows *value.Batch) {
	packed := space.Packed()
	var v value.Value
	var bucket, stored []byte
	for i := range rows.Len() {
		rows.Load(i, &v)
		key := v.Key
		if packed {
			bucket = space.AppendKey(bucket[:0], v.Key)
			key = bucket
		}
		for range v.Rows {
			into.Start(key, v.TTL, v.Line)
			if len(v.Body) == 0 { // a key to remove
				if packed {
					into.Add(v.Key)
				}
				continue
			}
			var content []byte
			if content, v.Body = value.NextElement(v.Body); space.Compress != "" {
				stored = space.AppendStored(stored[:0], content)
				content = stored
			}
			if packed {
				into.AddPair(v.Key, content)
			} else {
				into.Add(content)
			}
		}
	}
}

// packing notes how well buckets fit the servers' limits.
type packing struct {
	limits                 value.Limits
	buckets, long, crowded int64
	longest, mostEntries   int
}

func (p *packing) add(bucket *value.Folder) {
	p.buckets++
	if longest := max(bucket.LongestName, bucket.LongestContent); longest > p.limits.HashValue {
		p.long++
		p.longest = max(p.longest, longest)
	}
	if entries := len(bucket.Entries); entries > p.limits.HashEntries {
		p.crowded++
		p.mostEntries = max(p.mostEntries, entries)
	}
}

// longestWorthPacking is where a key's own cost has become a few percent, while each write moves a whole bucket.
const longestWorthPacking = 1 << 10

// advice names the settings that kept more than a stray bucket from being compact.
func (p *packing) advice() (notes []string) {
	if p.long*1000 > p.buckets {
		fix := fmt.Sprintf("raise the servers' hash-max-listpack-value to %d and load again", p.longest)
		if p.longest > longestWorthPacking {
			fix = fmt.Sprintf("with up to %d, --layout keys suits this data", p.longest)
		}
		notes = append(notes, fmt.Sprintf("%d of %d buckets are not compact, and save little memory, because a key or value is longer than %d bytes: %s",
			p.long, p.buckets, p.limits.HashValue, fix))
	}
	if p.crowded*1000 > p.buckets {
		notes = append(notes, fmt.Sprintf("%d of %d buckets are not compact, and save little memory, because they have more than %d keys: "+
			"raise --expect-keys, or the servers' hash-max-listpack-entries to %d, and load again", p.crowded, p.buckets, p.limits.HashEntries, p.mostEntries))
	}
	return notes
}
