package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"time"

	"shardload/internal/dataset"
	"shardload/internal/row"
)

// Receipt says that an attempt wrote one partition to the end of its input.
//
// A version's hash of receipts has the field "I/N" for the best attempt at each partition,
// and "tail I/N ROWS" for the revision at which an attempt of so many rows last wrote its tail.
type Receipt struct {
	Format     int `json:"format"`
	Partition  int `json:"partition"`
	Partitions int `json:"partitions"`

	dataset.Size
	Stored   int64      `json:"stored"` // keys on the servers: buckets, if packed
	Expiring Lifetimes  `json:"expiring,omitempty"`
	Absent   row.Absent `json:"absent,omitzero"`

	Entered int64 `json:"entered"` // the revision at which the attempt began
	Began   int64 `json:"began"`   // and the server's time
}

// Lifetimes counts the keys that have a TTL. Class n has those whose milliseconds take n bits.
type Lifetimes []lifetime

type lifetime struct {
	Keys     int64 `json:"keys,omitempty"`
	Shortest int64 `json:"shortest,omitempty"`
}

// Add counts a key that lives for ttl milliseconds.
func (l *Lifetimes) Add(ttl int64) {
	n := bits.Len64(uint64(ttl))
	for len(*l) <= n {
		*l = append(*l, lifetime{})
	}
	class := &(*l)[n]
	if class.Keys++; class.Keys == 1 || ttl < class.Shortest {
		class.Shortest = ttl
	}
}

// clockSkew is how far the clocks of two masters are taken to drift apart during a job.
const clockSkew = time.Second

// mayHaveExpired is the most of the receipt's keys that can be gone by now without being lost.
func (r Receipt) mayHaveExpired(now int64) (keys int64) {
	for _, class := range r.Expiring {
		if r.Began+class.Shortest <= now+clockSkew.Milliseconds() {
			keys += class.Keys
		}
	}
	return keys
}

func partitionField(index, count int) string { return fmt.Sprintf("%d/%d", index, count) }

var receiptScript = script(`
local hold, field, receipt, age = unpack(ARGV)
if tonumber(redis.call('HGET', holds, hold) or 0) <= now then return 0 end
local old = redis.call('HGET', receipts, field)
if not old or (cjson.decode(old).rows or 0) <= (cjson.decode(receipt).rows or 0) then
	local began = string.format('"began":%d', now - age)
	redis.call('HSET', receipts, field, (string.gsub(receipt, '"began":0', began)))
end
return 1`)

// Store keeps the receipt of a load's hold, unless an attempt with more rows has left one.
func (h *Hold) Store(receipt Receipt) error {
	receipt.Format, receipt.Entered = dataset.Format, h.entered
	for {
		if err := h.Confirm(); err != nil {
			return err
		}
		reply, err := h.registry.run(h.ctx, receiptScript, h.version.Label, h.field,
			partitionField(receipt.Partition, receipt.Partitions), asJSON(receipt), time.Since(h.epoch).Milliseconds())
		if err != nil {
			return err
		}
		if reply.Val() == int64(1) {
			// Publishing may begin at once, and must not make a finished task fail.
			return h.registry.confirm(h.parent)
		}
	}
}

var tailScript = script(`
local label, field, rows, canSkip = unpack(ARGV)
local record = cjson.decode(redis.call('HGET', registry, 'version:' .. label) or '{}')
if record.state ~= 'loading' then return 0 end
local best = cjson.decode(redis.call('HGET', receipts, field) or '{}')
if canSkip == '1' and (best.rows or 0) > tonumber(rows) then return 1 end
redis.call('HSET', receipts, 'tail ' .. field .. ' ' .. rows, redis.call('HGET', registry, 'revision'))
return 0`)

// MarkTail is for the last key of plain rows, which is only part of a key if the input was cut off.
// Call it before and after writing that key, so that Publish can tell if it may have replaced the
// whole key of a longer attempt. With canSkip, it instead says to skip the key if such an attempt is done.
func (h *Hold) MarkTail(partition, partitions int, rows int64, canSkip bool) (skip bool, err error) {
	reply, err := h.registry.run(h.ctx, tailScript, h.version.Label, h.version.Label, partitionField(partition, partitions), rows, canSkip)
	return err == nil && reply.Val() == int64(1), err
}

// Tally is a version's receipts, added up.
type Tally struct {
	dataset.Size
	Partitions int   // 0 if there is no receipt
	Missing    []int // partitions without one

	receipts []Receipt
	stored   int64
	absent   row.Absent
	spoilt   []int // partitions in which a shorter attempt may have left part of a key
}

// Tally adds up v's receipts. If jobs with different partition counts have left some,
// a complete set counts before an incomplete one, and then the one with the most rows.
func (r *Registry) Tally(ctx context.Context, v *dataset.Version) (best Tally, err error) {
	var fields map[string]string
	err = r.retry(ctx, func() (err error) {
		fields, err = r.fleet.Home().HGetAll(ctx, r.receiptsKey(v.Label)).Result()
		return err
	})
	receipts, counts := map[string]Receipt{}, map[int]bool{}
	for field, text := range fields {
		var receipt Receipt
		if !strings.HasPrefix(field, "tail ") {
			err = errors.Join(err, json.Unmarshal([]byte(text), &receipt))
			receipts[field], counts[receipt.Partitions] = receipt, true
		}
	}
	spoilt := map[string]bool{}
	for field, revision := range fields {
		if words := strings.Fields(field); len(words) == 3 {
			winner := receipts[words[1]]
			spoilt[words[1]] = spoilt[words[1]] || number(words[2]) < winner.Rows && number(revision) >= winner.Entered
		}
	}
	for count := range counts {
		t := addUp(receipts, spoilt, count)
		if complete := len(t.Missing) == 0; best.Partitions == 0 || complete && len(best.Missing) > 0 || complete == (len(best.Missing) == 0) && t.Rows > best.Rows {
			best = t
		}
	}
	return best, err
}

func addUp(receipts map[string]Receipt, spoilt map[string]bool, partitions int) Tally {
	t := Tally{Partitions: partitions}
	for i := range partitions {
		field := partitionField(i, partitions)
		receipt, ok := receipts[field]
		if !ok {
			t.Missing = append(t.Missing, i)
			continue
		}
		if spoilt[field] {
			t.spoilt = append(t.spoilt, i)
		}
		t.receipts = append(t.receipts, receipt)
		if t.Rows == 0 {
			t.absent = receipt.Absent
		} else if receipt.Rows > 0 {
			t.absent = t.absent.And(receipt.Absent)
		}
		t.Rows += receipt.Rows
		t.Keys += receipt.Keys
		t.Entries += receipt.Entries
		t.stored += receipt.Stored
	}
	return t
}
