package codec

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

func decode(d *Decoder, name string, packed []byte) ([]byte, error) {
	r, err := d.Open(name, bufio.NewReader(bytes.NewReader(packed)))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, 1<<24))
}

func TestStandardFramings(t *testing.T) {
	var plain []byte
	for i := range 40 {
		plain = fmt.Appendf(plain, "key%d\tvalue\n", i)
	}
	var d Decoder
	for name, wrap := range map[string]func(io.Writer) io.WriteCloser{
		"gzip on stdin": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"a.deflate":     func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"a.snappy":      func(w io.Writer) io.WriteCloser { return snappy.NewBufferedWriter(w) },
		"a.lz4":         func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		"a.zst":         func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
	} {
		var buffer bytes.Buffer
		w := wrap(&buffer)
		if _, err := w.Write(plain); err != nil || w.Close() != nil {
			t.Fatal(name, err)
		}
		packed := buffer.Bytes()
		if got, err := decode(&d, name, bytes.Repeat(packed, 2)); err != nil || !bytes.Equal(got, bytes.Repeat(plain, 2)) {
			t.Errorf("%s, joined to itself: %d bytes, %v", name, len(got), err)
		}
		for size := 3; size < len(packed); size++ {
			if size > 16 && size < len(packed)-16 && size%31 != 0 { // the ends are where the framing is
				continue
			}
			if name == "a.snappy" && size == 10 { // its magic alone is an empty stream
				continue
			}
			if _, err := decode(&d, name, packed[:size]); err == nil {
				t.Errorf("%s: no error for %d of %d bytes", name, size, len(packed))
			}
		}
		packed[len(packed)/2] ^= 1
		if _, err := decode(&d, name, packed); err == nil {
			t.Errorf("%s: no error for a flipped bit", name)
		}
	}
}

func hadoopFiles(t testing.TB, pattern string) map[string][]byte {
	paths, _ := filepath.Glob("../testdata/hadoop-codecs/" + pattern)
	files := map[string][]byte{}
	for _, path := range paths {
		files[filepath.Ext(path)], _ = os.ReadFile(path)
	}
	if len(files) != 4 {
		t.Fatalf("found %q", paths)
	}
	return files
}

func TestCutHadoopFiles(t *testing.T) {
	for name, packed := range hadoopFiles(t, "hello.*") {
		for size := 1; size < len(packed); size++ {
			if _, err := decode(new(Decoder), name, packed[:size]); err == nil {
				t.Errorf("%s: no error for %d of %d bytes", name, size, len(packed))
			}
		}
	}
}

func FuzzHadoopFraming(f *testing.F) {
	for _, packed := range hadoopFiles(f, "hello.*") {
		f.Add(packed)
	}
	var d Decoder
	f.Fuzz(func(t *testing.T, packed []byte) {
		for _, name := range []string{".snappy", ".lz4"} {
			_, _ = decode(&d, name, packed)
			if held := max(cap(d.hadoop.packed), cap(d.hadoop.plain)); held > 2*maxChunk {
				t.Errorf("%s holds a buffer of %d bytes", name, held)
			}
		}
	})
}
