package row

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardload/internal/value"
)

// longRows has rows of many lengths, among bad and blank ones, and no final newline.
func longRows(longest int) (input []byte) {
	random := rand.New(rand.NewPCG(1, uint64(longest)))
	for i := 0; len(input) < 8*spanSize; i++ {
		size := []int{longRow, 3, 40_000, longest}[i%4]
		input = fmt.Appendf(input, "k%d\t%s%s", i, strings.Repeat(fmt.Sprint(i%10), size+random.IntN(size)), []string{"\n", "\r\n", "\n\n"}[i%3])
		if i%7 == 6 {
			input = fmt.Appendf(input, "bad%d\n", i)
		}
	}
	return append(input, "last\trow"...)
}

// outline tells all that a reading gives, with each value's size and line.
func outline(t *testing.T, opts Options, source Source) (seen []string) {
	var rejects bytes.Buffer
	var progress atomic.Int64
	opts.MaxBadRows, opts.Rejects, opts.Progress = 1000, &rejects, &progress
	var bad []string
	opts.OnReject = func(err error) { bad = append(bad, err.Error()) }
	totals, err := Read(t.Context(), []Source{source}, opts, func(b *value.Batch) error {
		for i := range b.Len() {
			v := b.At(i)
			seen = append(seen, fmt.Sprintf("%s %d %d %.9q", v.Key, v.Line, len(v.Body), v.Body))
		}
		return nil
	})
	if err != nil || totals.Rejected == 0 {
		t.Fatal(totals, err)
	}
	return append(append(seen, bad...), fmt.Sprint(totals, progress.Load()), rejects.String())
}

func TestSpansGiveWhatAStreamGives(t *testing.T) {
	var zipped bytes.Buffer
	w, _ := gzip.NewWriterLevel(&zipped, gzip.NoCompression)
	if _, err := w.Write(longRows(9000)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	for name, input := range map[string][]byte{
		"long rows":               longRows(100_000),
		"rows longer than a span": longRows(spanSize),
		"a BOM":                   append([]byte("\ufeff"), longRows(9000)...),
		"gzip with no ending":     zipped.Bytes(),
	} {
		t.Run(name, func(t *testing.T) {
			path := writeFile(t, filepath.Join(t.TempDir(), "a.tsv"), input)
			want := outline(t, Options{}, Stream(path, bytes.NewReader(input)))
			got := outline(t, Options{Skim: func([]byte) bool { return false }}, open(t, path)[0])
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("-stream +file:\n%s", diff)
			}
		})
	}
}

func TestSkimLeavesOutOnlyTheEntriesOfItsKeys(t *testing.T) {
	opts := Options{Type: value.Hash, Prefix: "p:", Skim: func(key []byte) bool { return string(key) == "p:b" }}
	var got []string
	totals, err := Read(t.Context(), []Source{text("in", "a\tf\t1\nb\tf\t22\nb\tg\t333\nc\tf\t4\n")}, opts, func(b *value.Batch) error {
		for i := range b.Len() {
			got = append(got, fmt.Sprint(string(b.At(i).Key), b.At(i).Rows, elements(b.At(i).Body)))
		}
		got = append(got, fmt.Sprint(b.Skimmed))
		return nil
	})
	if diff := cmp.Diff([]string{"p:a1 [f 1]", "p:b2 []", "p:c1 [f 4]", "11"}, got); diff != "" || err != nil || totals != (Totals{Rows: 4}) {
		t.Error(totals, err, diff)
	}
}

func TestAFileThatShrinksWhileItIsReadFails(t *testing.T) {
	row := "k\t" + strings.Repeat("v", 1000) + "\n"
	for _, opts := range []Options{{}, {Skim: func([]byte) bool { return false }}} {
		path := writeFile(t, filepath.Join(t.TempDir(), "a.tsv"), []byte(strings.Repeat(row, 20*spanSize/len(row))))
		_, err := Read(t.Context(), open(t, path), opts, func(*value.Batch) error { return os.Truncate(path, 0) })
		if want := path + " shrank while it was read (run the load again once the file stays as it is)"; fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
