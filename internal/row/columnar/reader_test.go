package columnar

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime/metrics"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"shardload/internal/row/cell"
)

func TestPageThatOutgrowsItsClaim(t *testing.T) {
	const limit = 1 << 20
	for _, codec := range []compress.Codec{&parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Brotli, &parquet.Lz4Raw} {
		for size, want := range map[int]bool{5000: true, 4 * limit: false} {
			packed, err := codec.Encode(nil, bytes.Repeat([]byte("x"), size))
			page := io.NewSectionReader(bytes.NewReader(packed), 0, int64(len(packed)))
			if got := safeToUnpack(codec.CompressionCodec(), page, 5000, limit); err != nil || got != want {
				t.Errorf("%s page of %d bytes that claims 5000: safe is %v (%v)", codec, size, got, err)
			}
		}
	}
}

// Each place in the file takes its turn to hold a length of 268 million.
func TestLyingLengths(t *testing.T) {
	whole, err := os.ReadFile("../testdata/arrow/v2-lz4.parquet")
	if err != nil {
		t.Fatal(err)
	}
	for i := range whole {
		data := bytes.Clone(whole)
		copy(data[i:], "\xfe\xff\xff\x7f")
		before := allocated()
		readAll(t, data)
		if spent := allocated() - before; spent > 32<<20 {
			t.Errorf("a lie at byte %d cost %d MiB", i, spent>>20)
		}
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func FuzzFile(f *testing.F) {
	paths, _ := filepath.Glob("../testdata/arrow/*.parquet")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(readAll)
}

func readAll(t *testing.T, data []byte) {
	r, err := Open(bytes.NewReader(data), int64(len(data)), 1<<20)
	if err != nil {
		return
	}
	defer r.Close()
	cells := make([]cell.Cell, len(r.Names()))
	for i := range cells {
		if r.Select(i, i%2 == 0) != nil {
			return
		}
	}
	block, _, _ := r.Next(nil, 1<<16)
	for cursor := new(Cursor); len(block) > 0; {
		if block, err = cursor.Row(r, block, cells); err != nil {
			return
		}
		for _, c := range cells {
			if c.Kind == cell.Nested && new(cell.JSON).Each(c.Data, nil) != nil {
				t.Fatalf("%q is not JSON", c.Data)
			}
		}
	}
}
