package encode_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"shardload/internal/value"
)

// sample is one key's entries in input order. Only paired types use contents.
type sample struct {
	key             string
	names, contents []string
	ttl             int64
}

func (s sample) addTo(batch *value.Batch, t value.Type) {
	batch.Start([]byte(s.key), s.ttl, 1)
	for i, name := range s.names {
		if t.Paired() {
			batch.AddPair([]byte(name), []byte(s.contents[i]))
		} else {
			batch.Add([]byte(name))
		}
	}
}

// Sizes at which some encoding changes: listpack strings and backward sizes, RDB lengths,
// the servers' default limits, and our own.
var (
	lengthEdges = []int{0, 1, 63, 64, 126, 127, 128, 253, 254, 4000, 4095, 8192, 16378, 16383}
	countEdges  = []int{1, 2, 63, 64, 128, 500, 512, 1000, 2000}
)

var (
	numberLike = []string{"007", "+1", "-0", "0", "-", "1e3", " 1", "1 ", "1.0", "00", "0x10", "-9223372036854775808",
		"-9223372036854775809", "9223372036854775807", "9223372036854775808", "18446744073709551617", "99999999999999999999"}
	oddScores = []string{"inf", "-inf", "+inf", "Infinity", "0", "-0", "-0.0", "1", "1.0", "1.00", "+1", "1e0", ".5", "5.", "-.5", "0.5",
		"1e-7", "1E21", "4.9e-324", "1.7976931348623157e308", "9007199254740992", "9007199254740993", "-9223372036854775808",
		"9223372036854775808", "0.1", "0.10000000000000002", "007", "0." + strings.Repeat("0", 140) + "1", strings.Repeat("1", 200)}
)

type generator struct{ *rand.Rand }

func pick[T any](g generator, choices []T) T { return choices[g.IntN(len(choices))] }

func (g generator) near(edges []int) int { return max(pick(g, edges)+g.IntN(5)-2, 0) }

func (g generator) bytes(n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = byte(g.Uint32())
	}
	return string(text)
}

// integer is near a power of two of up to that many bits, where every integer encoding ends.
func (g generator) integer(bits int) string {
	n := int64(1)<<g.IntN(bits+1) + g.Int64N(3) - 1
	return strconv.FormatInt(n*pick(g, []int64{1, -1}), 10)
}

// texts picks one way to make all the elements of a key, so that whole keys stay within a limit.
func (g generator) texts(count int) func() string {
	short := func() string {
		switch g.IntN(4) {
		case 0:
			return pick(g, numberLike)
		case 1:
			return g.integer(63)
		}
		return g.bytes(g.IntN(12))
	}
	switch bits, edge := pick(g, []int{14, 15, 30, 31, 63}), g.near(lengthEdges); g.IntN(6) {
	case 0:
		return func() string { return g.integer(bits) }
	case 1:
		return func() string { return strconv.Itoa(g.IntN(1 << 20)) }
	case 2:
		return func() string { return "m" + strconv.Itoa(g.IntN(1<<30)) }
	case 3:
		return func() string {
			if g.IntN(count) < 2 {
				return g.bytes(edge)
			}
			return short()
		}
	}
	return short
}

func (g generator) score() string {
	switch g.IntN(5) {
	case 0:
		return pick(g, oddScores)
	case 1:
		return g.integer(63)
	case 2: // neighbours that differ only in their last bits
		return strconv.FormatFloat(math.Float64frombits(math.Float64bits(-1.5)+g.Uint64N(300)), 'g', -1, 64)
	case 3:
		return strconv.FormatFloat(g.NormFloat64()*1e3, 'f', g.IntN(9), 64)
	}
	return strconv.Itoa(g.IntN(4))
}

func (g generator) sample(t value.Type, number int) sample {
	s := sample{key: fmt.Sprintf("%d:%s", number, g.bytes(g.IntN(6))), ttl: pick(g, []int64{0, 0, 3_600_000})}
	count := 1 + g.IntN(20)
	if t != value.String && g.IntN(4) == 0 {
		count = max(g.near(countEdges), 1)
	}
	name, content, repeats := g.texts(count), g.texts(count), g.IntN(2) == 0
	if t == value.ZSet {
		content = g.score
	}
	for i := range count {
		s.names, s.contents = append(s.names, name()), append(s.contents, content())
		if repeats && g.IntN(4) == 0 {
			s.names[i] = s.names[g.IntN(i+1)]
		}
	}
	return s
}

// samples has count random keys, and one that holds each of the 256 bytes.
func (g generator) samples(t value.Type, count int) []sample {
	all := sample{key: "all bytes"}
	for b := range 256 {
		all.names, all.contents = append(all.names, string([]byte{byte(b)})), append(all.contents, "1")
	}
	all.names = append(all.names, strings.Join(all.names, ""))
	all.contents = append(all.contents, "2")
	samples := []sample{all}
	for i := range count {
		samples = append(samples, g.sample(t, i))
	}
	return samples
}
