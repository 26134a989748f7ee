package shuffle

import (
	"bytes"
	"slices"
)

// An engine's shuffle costs far more for each line than for each byte, so short data lines cross it in bundles.
// A bundle holds lines of one band, which is a few slots of one partition, each without its token. Its own sort key
// has the band's first slot and no key, so it sorts ahead of all that it holds. Two lines of slot 12182:
//
//	000⇥2nF 00 ⇥2nFfoo 00⇥@#bar ⇥2nF{foo}2 11⇥@!x      (without the spaces before tabs)
//
// The reducer holds the bundles of one band, sorts their lines, and merges them with those that came alone.
// Trailers count lines, and know nothing of bundles.
const (
	bundleSize = 2 << 10 // a job has about as many bands as slots, so a partitioner holds 32 MiB
	// bandLimit bounds the bundles of one band from all sources together, however large or skewed the job.
	bandLimit = 32 << 20
)

// bundler gathers one source's lines by band.
type bundler struct {
	width     int // slots in a band
	allowance int // this source's part of bandLimit
	places    map[uint32]int32
	bands     []band
}

type band struct {
	slot  int // its first
	token [tokenSize]byte
	lines []byte // each from the tab after its token
	count int
	left  int // of the allowance
}

// newBundler is nil unless the sources are counted, since only then can they share bandLimit.
func newBundler(opts WriterOptions) *bundler {
	if !opts.Bundled || opts.Source.Count == 0 {
		return nil
	}
	// On a pre-sharded fleet, several partitions have each slot.
	width := min(max(opts.Shards, 1), opts.Partitions)
	return &bundler{width: width, allowance: bandLimit / opts.Source.Count, places: map[uint32]int32{}}
}

// add takes a line without its newline, and appends to out what is ready to go.
func (u *bundler) add(out, line []byte, partition, slot int) []byte {
	if len(line) > bundleSize/3 {
		return append(append(out, line...), '\n')
	}
	slot -= slot % u.width
	place, known := u.places[uint32(partition<<16|slot)]
	if !known {
		place = int32(len(u.bands))
		u.places[uint32(partition<<16|slot)] = place
		u.bands = append(u.bands, band{slot: slot, token: [tokenSize]byte(line), left: u.allowance, lines: make([]byte, 0, min(bundleSize, u.allowance))})
	}
	b := &u.bands[place]
	if b.left < len(line) {
		return append(append(out, line...), '\n')
	}
	if len(b.lines)+len(line) > bundleSize {
		out = b.close(out)
	}
	b.lines, b.count, b.left = append(b.lines, line[tokenSize:]...), b.count+1, b.left-len(line)
	return out
}

// close appends the band's lines to out, as a bundle if there are several.
func (b *band) close(out []byte) []byte {
	if b.count == 0 {
		return out
	}
	if out = append(out, b.token[:]...); b.count > 1 {
		first, _, _ := bytes.Cut(b.lines[1:], []byte{'\t'})
		out = append(appendSlot(append(out, '\t'), b.slot), first[bytes.IndexByte(first, ' '):]...)
	}
	out = append(append(out, b.lines...), '\n')
	b.lines, b.count = b.lines[:0], 0
	return out
}

func isBundle(sortKey []byte) bool { return sortKey[slotSize] == ' ' }

// unbundler holds the lines of one band's bundles until their turn.
type unbundler struct {
	slot   [slotSize]byte // the band's first
	text   []byte
	lines  []heldLine
	taken  int
	sorted bool
}

type heldLine struct {
	start, tab, end int32 // in text; the tab ends the sort key
	number          int64 // of its bundle
}

func (u *unbundler) isEmpty() bool { return u.taken == len(u.lines) }

// add copies a bundle's lines, and reports whether it was well formed.
func (u *unbundler) add(bundle *routedLine) bool {
	if u.isEmpty() {
		u.text, u.lines, u.taken = u.text[:0], u.lines[:0], 0
	}
	u.slot, u.sorted = [slotSize]byte(bundle.sortKey), false
	if first, _, _ := bytes.Cut(bundle.payload, []byte{'\t'}); !bytes.HasSuffix(first, bundle.sortKey[slotSize:]) {
		return false
	}
	for rest, more := bundle.payload, true; more; {
		var sortKey, payload []byte
		sortKey, payload, _ = bytes.Cut(rest, []byte{'\t'})
		payload, after, found := bytes.Cut(payload, []byte{'\t'})
		// No checksum covers the bundle's own slot, and one that is too high would put the line out of order.
		if len(sortKey) <= slotSize || len(payload) == 0 || bytes.Compare(sortKey, u.slot[:]) < 0 || len(u.text) > 2*bandLimit {
			return false
		}
		start := len(u.text)
		u.text = append(append(u.text, bundle.text[:tokenSize+1]...), rest[:len(sortKey)+1+len(payload)]...)
		u.lines = append(u.lines, heldLine{int32(start), int32(start + tokenSize + 1 + len(sortKey)), int32(len(u.text)), bundle.number})
		rest, more = after, found
	}
	return true
}

// take sets l to the first held line, if that sorts before the line limit.
func (u *unbundler) take(l, limit *routedLine) bool {
	if u.isEmpty() || isBundle(limit.sortKey) && [slotSize]byte(limit.sortKey) == u.slot {
		return false
	}
	if !u.sorted {
		slices.SortFunc(u.lines[u.taken:], func(a, b heldLine) int { return bytes.Compare(u.text[a.start:a.tab], u.text[b.start:b.tab]) })
		u.sorted = true
	}
	first := u.lines[u.taken]
	text := u.text[first.start:first.end]
	if bytes.Compare(text, limit.text) > 0 {
		return false
	}
	u.taken++
	l.text, l.sortKey, l.payload, l.number = text, u.text[first.start+tokenSize+1:first.tab], u.text[first.tab+1:first.end], first.number
	return true
}
