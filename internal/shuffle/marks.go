package shuffle

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"net/url"
	"strings"

	"shardload/internal/row"
)

// A source ends with two marks for each partition: a header, which sorts before all data, and a
// trailer, which sorts after it. So a reducer knows before its first write whether the sources
// finished and what flags they had, and after its last line whether all arrived.
//
//	000⇥!shardload10⇥0/1 2 1 0 0 id type=hash   partition, sources, totals, rank, flags
//	000⇥~shardload10⇥1 1 6e1ab07c6b4a3f52       lines, rows, sum of the lines' hashes
//
// A source that lacks JSON members which the flags name adds "absent=ttl&seen=..." to its header.
// A source that fails writes a header whose payload is "failed", and no trailer.
const (
	product     = "shardload"
	version     = "1"
	headerMark  = "!" + product + version
	trailerMark = "~" + product + version
	failedMark  = "failed"

	headerFormat  = "%d/%d %d %d %d %d %s %s"
	longestSeen   = 120 // so that a header stays one write to a pipe
	headerWords   = 7
	trailerFormat = "%d %d %x"
	noText        = "-"
)

// Source is one partitioner among those of a job.
type Source struct {
	// ID tells it from the others. If they are counted, it is from 0 to Count-1.
	ID uint64
	// Count is how many there are, or 0 if that is unknown.
	Count int
	// Rank places its rows among those of the others, by byte order and then by ID.
	// Sources with no Rank have no order.
	Rank string
}

// RankByID is the Rank of sources whose IDs give their order.
const RankByID = "id"

// Anonymous is a source that knows nothing of the others.
func Anonymous() Source {
	var id [8]byte
	_, _ = rand.Read(id[:6]) // never fails
	return Source{ID: binary.LittleEndian.Uint64(id[:])}
}

func (s Source) String() string {
	if s.Count == 0 {
		return "a partitioner"
	}
	return fmt.Sprintf("partitioner %d/%d", s.ID, s.Count)
}

func (s Source) compare(other Source) int {
	return cmp.Or(strings.Compare(s.Rank, other.Rank), cmp.Compare(s.ID, other.ID))
}

// Totals counts the rows that a source read, for all partitions.
type Totals struct {
	Rows     int64 // rejected and empty ones included
	Rejected int64
	Empty    int64
	Absent   row.Absent
}

// header is what a source says of itself to one partition.
type header struct {
	Source
	partition, partitions int
	totals                Totals
	flags                 Flags
}

func (h header) String() string {
	text := fmt.Sprintf(headerFormat, h.partition, h.partitions, h.Count, h.totals.Rows, h.totals.Rejected, h.totals.Empty,
		cmp.Or(url.QueryEscape(h.Rank), noText), h.flags)
	if absent := h.totals.Absent; absent.Names != nil {
		if len(absent.Seen) > longestSeen {
			absent.Seen = absent.Seen[:longestSeen] + "..."
		}
		text += " " + url.Values{"absent": absent.Names, "seen": {absent.Seen}}.Encode()
	}
	return text
}

func (h *header) parse(payload []byte) bool {
	var rank string
	_, err := fmt.Sscanf(string(payload), headerFormat, &h.partition, &h.partitions, &h.Count,
		&h.totals.Rows, &h.totals.Rejected, &h.totals.Empty, &rank, &h.flags)
	if err == nil && rank != noText {
		h.Rank, err = url.QueryUnescape(rank)
	}
	if words := strings.Split(string(payload), " "); err == nil && len(words) > headerWords {
		var more url.Values
		more, err = url.ParseQuery(words[headerWords])
		h.totals.Absent = row.Absent{Names: more["absent"], Seen: more.Get("seen")}
	}
	return err == nil && h.partition >= 0 && h.partition < h.partitions && (h.Count == 0 || h.ID < uint64(h.Count))
}

// tally sums up the data lines of one source in one partition. It is a trailer's payload.
type tally struct{ lines, rows, hashes uint64 }

func (t tally) String() string { return fmt.Sprintf(trailerFormat, t.lines, t.rows, t.hashes) }

// markSource reads the sort key of a header or a trailer.
func markSource(sortKey []byte, mark string) (id uint64, ok bool) {
	number, ok := bytes.CutPrefix(sortKey, []byte(mark))
	id, rest := nextNumber(number)
	return id, ok && rest != nil && len(rest) == 0
}
