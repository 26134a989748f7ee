package delimited

import (
	"encoding/csv"
	"errors"
	"slices"
	"strings"
	"testing"
)

var seeds = []string{
	"a,b\n", "a,\"b\"\"\n,\",\r\nc", `"a\"b\\",c` + "\nd\n", `5" pipe,"x"y"` + "\n\"", ",,,,,,,,,\x2d,\xac,12345678,\n", `"\`, `"a""`,
	"a,  \"b\n\" \"\nc \"\n",
}

func FuzzCutterAgreesWithSplitter(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed), uint8(0))
		f.Add([]byte(seed), uint8(4))
	}
	f.Fuzz(func(t *testing.T, data []byte, step uint8) {
		for _, dialect := range []Dialect{
			{Plain, ',', false}, {Doubled, ',', false}, {Backslash, ',', false}, {Doubled, ',', true}, {Backslash, ',', true},
		} {
			s := Splitter{Dialect: dialect, Limit: 3}
			ends := []int{0}
			for at := 0; at < len(data); {
				_, size, _, err := s.Next(nil, data[at:])
				if at += size; data[at-1] == '\n' && !errors.Is(err, ErrUnclosedQuote) {
					ends = append(ends, at)
				}
			}
			c, at := Cutter{Dialect: s.Dialect}, 0
			for piece := range slices.Chunk(data, int(step)+1) {
				after, _ := slices.BinarySearch(ends, at+len(piece)+1)
				if got, want := c.Cut(piece), max(0, ends[after-1]-at); got != want {
					t.Fatalf("%v: the piece at %d is cut at %d, want %d", dialect, at, got, want)
				}
				at += len(piece)
			}
		}
	})
}

func FuzzAgainstEncodingCSV(f *testing.F) {
	for _, seed := range seeds {
		f.Add(strings.ReplaceAll(seed, "\r", ""))
	}
	f.Fuzz(func(t *testing.T, text string) {
		cells, _, _, err := (&Splitter{Dialect: Dialect{Doubled, ',', false}, Limit: len(text) + 1}).Next(nil, []byte(text))
		want, wantErr := csv.NewReader(strings.NewReader(text)).Read()
		if wantErr != nil || text[0] == '\n' || strings.Contains(text, "\r") { // it skips empty lines, and drops CR even in quotes
			return
		}
		var got []string
		for _, c := range cells {
			got = append(got, string(c.Data))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}
