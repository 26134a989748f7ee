package row

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"shardload/internal/fault"
	"shardload/internal/value"
)

// endless repeats its bytes for ever.
type endless struct {
	pattern []byte
	at      int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.pattern[e.at:])
	e.at = (e.at + n) % len(e.pattern)
	return n, nil
}

func forever(start, pattern string) io.Reader {
	return io.MultiReader(strings.NewReader(start), &endless{pattern: bytes.Repeat([]byte(pattern), 1<<16/len(pattern)+1)})
}

func allocatedBy(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestRefusalsAreBounded(t *testing.T) {
	encoder, _ := zstd.NewWriter(nil)
	bomb := string(encoder.EncodeAll(bytes.Repeat([]byte{'x'}, 1<<20), nil))
	const rowAndBuffers, little = MaxRow*3/2 + 16<<20, 16 << 20 // the buffer grows fourfold at a time
	for _, c := range []struct {
		source Source
		opts   Options
		want   string
		most   uint64
	}{
		{Stream("a", forever("k\tv\n", "x")), Options{}, "a:2: the row is longer than the limit of 256 MiB: is a newline missing?", rowAndBuffers},
		{Stream("a.csv", forever("k,v\nk,\"", "l,w\n")), Options{}, "a.csv:2: the row is longer than the limit of 256 MiB: a quote opens", rowAndBuffers},
		{Stream("a.zst", forever("", bomb)), Options{}, "a.zst:1: the row is longer than the limit", rowAndBuffers},
		{Stream("a.csv", forever("", "a,b\n")), byID, "a.csv: found no header", little},
		{text("a.zst", "\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00x"), Options{}, "a.zst: not valid zstd data: window size exceeded", little},
		{text("a.lz4", "\xff\xff\xff\xff\xff\xff\xff\xff"), Options{}, "a.lz4: not valid Hadoop LZ4 data: a chunk claims 4294967295 bytes", little},
		{text("a.snappy", "\xff\xff\xff\xff\x00\x00\x00\x05\xff\xff\xff\xff\x07"), Options{}, "a chunk claims to hold 2147483647 bytes", little},
		{text("a.jsonl", `{"id":`+strings.Repeat("[", 1<<19)), byID, "JSON nests deeper than 200 levels", little},
		{text("a.csv", "k"+strings.Repeat(",", 1<<19)), Options{}, "columns, wanted 2", 2 * little},
	} {
		var err error
		allocated := allocatedBy(func() { _, _, err = load(t, c.opts, c.source) })
		if fault.Status(err) != fault.StatusInput || !strings.Contains(fmt.Sprint(err), c.want) || allocated > c.most {
			t.Errorf("allocated %d bytes and got %v, want %s", allocated, err, c.want)
		}
		runtime.GC()
	}
}

func TestLongRowsAmongShortOnes(t *testing.T) {
	var input strings.Builder
	var want []string
	for i, size := range []int{3 << 20, 1, chunkSize - 3, chunkSize, 2, 5 << 20, chunkSize + 1} {
		content := strings.Repeat(fmt.Sprint(i), size)
		fmt.Fprintf(&input, "%d\t%s\n", i, content)
		want = append(want, fmt.Sprint(i, "=", content))
	}
	got, _, err := load(t, Options{}, text("a", strings.TrimSuffix(input.String(), "\n")))
	if err != nil || strings.Join(got, " ") != strings.Join(want, " ") {
		t.Errorf("got %.20q, %v", got, err)
	}
}

func TestMemoryDoesNotGrowWithInput(t *testing.T) {
	const row, rows = "user:00000000001\titem:0000001\n", 1_000_000
	var totals Totals
	var err error
	allocated := allocatedBy(func() {
		source := Stream("a", io.LimitReader(forever("", row), int64(len(row))*rows))
		totals, err = Read(t.Context(), []Source{source}, Options{Type: value.Set}, func(*value.Batch) error { return nil })
	})
	if err != nil || totals.Rows != rows || allocated > 16<<20 {
		t.Errorf("allocated %d bytes for %+v: %v", allocated, totals, err)
	}
}
