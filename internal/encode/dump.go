package encode

import (
	"encoding/binary"
	"math"
	"slices"

	"shardload/internal/value"
)

// A dump is what RESTORE takes. The checksum covers all that precedes it.
//
//	type | body | RDB version (2, LE) | CRC-64 (8, LE)
//
// The server keeps a packed body as it comes and checks next to nothing: a repeated field can crash
// it later, and an unsorted zset gives wrong answers. So a dump is only ever built from a Folder.
// A plain body is a count and that many elements, from which the server builds the value itself.
const (
	rdbPlainList  = 1
	rdbPlainSet   = 2
	rdbPlainHash  = 4
	rdbPlainZSet  = 5
	rdbIntSet     = 11
	rdbPackedHash = 16
	rdbPackedZSet = 17
	rdbPackedList = 18
	rdbPackedSet  = 20

	rdbLength32   = 0x80 // a length in the four bytes that follow, big-endian
	rdbPackedNode = 2
)

// The RDB versions that matter here. Later ones mean different things to Redis and Valkey.
const (
	dumpPlain      = 9  // Redis 6.2
	dumpListpacks  = 10 // Redis 7.0
	dumpPackedSets = 11 // Redis 7.2, Valkey
)

// DumpVersions lists the RDB versions that the encoder can use, best first.
func DumpVersions() []int { return []int{dumpPackedSets, dumpListpacks, dumpPlain} }

// DumpVersionOf is the best of them that a release of Redis or Valkey takes.
func DumpVersionOf(major, minor int) int {
	switch {
	case major < 7:
		return dumpPlain
	case major == 7 && minor < 2:
		return dumpListpacks
	}
	return dumpPackedSets
}

// ProbeDump is a tiny dump that a server takes only if it takes that RDB version.
func ProbeDump(version int) []byte { return seal([]byte{rdbPlainSet, 1, 1, 'x'}, version) }

func seal(dump []byte, version int) []byte {
	dump = binary.LittleEndian.AppendUint16(dump, uint16(version))
	return binary.LittleEndian.AppendUint64(dump, checksum(dump))
}

// dump serializes the folded value. The result is valid until the next call.
func (e *Encoder) dump() []byte {
	out, packed := e.payload[:0], e.Server.DumpVersion >= dumpListpacks && e.compact()
	switch t := e.Type; {
	case t == value.Set && e.integerSet():
		out = e.appendIntSet(out)
	case packed && t == value.Hash:
		out = e.appendListpack(append(out, rdbPackedHash))
	case t == value.Set && e.Server.DumpVersion >= dumpPackedSets && (packed || e.justOutgrown()):
		out = e.appendListpack(append(out, rdbPackedSet))
	case packed && t == value.ZSet:
		out = e.appendPackedZSet(append(out, rdbPackedZSet))
	case packed && t == value.List:
		out = e.appendPackedList(append(out, rdbPackedList))
	default:
		out = e.appendPlain(out)
	}
	e.payload = seal(out, e.Server.DumpVersion)
	return e.payload
}

// compact reports whether the server would keep the folded value in listpacks.
func (e *Encoder) compact() bool {
	f, limits := &e.folder, &e.Server.Limits
	entries, longest := len(f.Entries), f.LongestName
	var mostEntries, mostBytes int
	switch e.Type {
	case value.Hash:
		longest, mostEntries, mostBytes = max(longest, f.LongestContent), limits.HashEntries, limits.HashValue
	case value.Set:
		mostEntries, mostBytes = limits.SetEntries, limits.SetValue
	case value.ZSet:
		mostEntries, mostBytes = limits.ZSetEntries, limits.ZSetValue
	default:
		return longest <= longestPacked
	}
	return entries <= min(mostEntries, math.MaxUint16/2) && longest <= min(mostBytes, longestPacked)
}

// justOutgrown reports whether the folded set is a little too large for a listpack, yet is best sent as one,
// which the server converts. From a plain dump it would first fill a listpack, with a search for each member.
func (e *Encoder) justOutgrown() bool {
	limits := &e.Server.Limits
	return len(e.folder.Entries) <= min(limits.IntSetEntries, pieceEntries) && e.folder.LongestName <= min(limits.SetValue, longestPacked)
}

func (e *Encoder) appendListpack(out []byte) []byte {
	f, paired := &e.folder, e.Type.Paired()
	out, start := beginListpack(out)
	for _, entry := range f.Entries {
		out = appendPacked(out, f.Name(entry))
		if paired {
			out = appendPacked(out, f.Content(entry))
		}
	}
	return endListpack(out, start, len(f.Entries)*e.width())
}

func (e *Encoder) appendPackedZSet(out []byte) []byte {
	f := &e.folder
	out, start := beginListpack(out)
	for i, entry := range f.Entries {
		out = appendPacked(out, f.Name(entry))
		if score := e.scores[i]; isInteger(score) {
			out = appendPackedInt(out, int64(score))
		} else {
			out = appendPacked(out, e.scoreText(i))
		}
	}
	return endListpack(out, start, 2*len(f.Entries))
}

// appendPackedList writes a count of nodes, then each node as a listpack within the server's limit.
func (e *Encoder) appendPackedList(out []byte) []byte {
	// A negative limit is a size class from 4 KB up; a positive one counts elements, up to 8 KB.
	mostBytes, mostElements := 8<<10, max(e.Server.Limits.ListSize, 1)
	if class := -e.Server.Limits.ListSize; class > 0 {
		mostBytes, mostElements = 2<<10<<min(class, 5), math.MaxUint16-1
	}
	const entryOverhead = 8
	f, nodes, countAt := &e.folder, uint32(0), len(out)+1
	out = append(out, rdbLength32, 0, 0, 0, 0)
	for rest := f.Entries; len(rest) > 0; nodes++ {
		var start, n int
		out, start = beginListpack(append(out, rdbPackedNode))
		for ; n < min(len(rest), mostElements); n++ {
			element := f.Name(rest[n])
			if len(out)-start+len(element)+entryOverhead > mostBytes {
				break
			}
			out = appendPacked(out, element)
		}
		out, rest = endListpack(out, start, n), rest[n:]
	}
	binary.BigEndian.PutUint32(out[countAt:], nodes)
	return out
}

// integerSet reports whether the folded set belongs in an intset, and leaves its members in e.integers.
func (e *Encoder) integerSet() bool {
	f := &e.folder
	if len(f.Entries) > e.Server.Limits.IntSetEntries {
		return false
	}
	e.integers = e.integers[:0]
	for _, entry := range f.Entries {
		n, ok := canonicalInt(f.Name(entry))
		if !ok {
			return false
		}
		e.integers = append(e.integers, n)
	}
	return true
}

// appendIntSet writes one string: width (4, LE) | count (4, LE) | ascending integers (LE).
func (e *Encoder) appendIntSet(out []byte) []byte {
	slices.Sort(e.integers)
	width, widest := 8, max(^e.integers[0], e.integers[len(e.integers)-1])
	if widest <= math.MaxInt16 {
		width = 2
	} else if widest <= math.MaxInt32 {
		width = 4
	}
	out = appendLength(append(out, rdbIntSet), 8+width*len(e.integers))
	out = binary.LittleEndian.AppendUint32(out, uint32(width))
	out = binary.LittleEndian.AppendUint32(out, uint32(len(e.integers)))
	for _, n := range e.integers {
		out = binary.LittleEndian.AppendUint64(out, uint64(n))[:len(out)+width]
	}
	return out
}

func (e *Encoder) appendPlain(out []byte) []byte {
	f := &e.folder
	out = appendLength(append(out, kinds[e.Type].plainDump), len(f.Entries))
	for n := range f.Entries {
		i := e.nthToSend(n)
		out = appendString(out, f.Name(f.Entries[i]))
		switch e.Type {
		case value.Hash:
			out = appendString(out, f.Content(f.Entries[i]))
		case value.ZSet:
			out = binary.LittleEndian.AppendUint64(out, math.Float64bits(e.scores[i]))
		default:
		}
	}
	return out
}

func appendString(dst, text []byte) []byte { return append(appendLength(dst, len(text)), text...) }

func appendLength(dst []byte, n int) []byte {
	switch {
	case n < 1<<6:
		return append(dst, byte(n))
	case n < 1<<14:
		return append(dst, 0x40|byte(n>>8), byte(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, rdbLength32), uint32(n))
}
