package relay

import (
	"strconv"

	"github.com/cespare/xxhash/v2"

	"shardload/internal/resp"
)

// A scan's cursor means something only to the process that gave it, and for one version. So the
// cursors that leave here carry a mark of both, and one that comes back to another starts again
// from 0: the client may see an element twice, as scans allow, but it misses none.
//
//	mark (20 bits) | the server's cursor (32 bits)      within what a float64 holds exactly
const cursorBits, markBits = 32, 20

func isScan(name string) bool { return name == "HSCAN" || name == "SSCAN" || name == "ZSCAN" }

func (b *Batch) mark(l *link) uint64 {
	return (xxhash.Sum64String(l.runID) + uint64(b.version.Serial)) % (1 << markBits)
}

// serverCursor leaves what is no number for the server to refuse.
func (b *Batch) serverCursor(l *link, given []byte) []byte {
	cursor, err := strconv.ParseUint(string(given), 10, 64)
	if err != nil {
		return given
	}
	if cursor>>cursorBits != b.mark(l) {
		cursor = 0
	}
	return strconv.AppendUint(nil, cursor%(1<<cursorBits), 10)
}

func (b *Batch) withMarkedCursor(l *link, reply []byte) []byte {
	_, rest := resp.CutHeader(reply)
	text, elements := resp.CutBulk(rest)
	cursor, _ := strconv.ParseInt(string(text), 10, 64)
	if cursor == 0 {
		return reply
	}
	return append(resp.AppendInt(resp.AppendArray(nil, 2), cursor|int64(b.mark(l))<<cursorBits), elements...)
}
