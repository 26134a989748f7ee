// Package codec decompresses a source as its first bytes or, failing those, its name say.
package codec

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// maxWindow is the most that zstd's own tool decodes without being told to.
const maxWindow = 128 << 20

type codec struct {
	name    string
	endings []string
	magics  []string
	open    func(*Decoder, *bufio.Reader) (io.Reader, error)
}

// Where two codecs share an ending, the first is for a file with no known magic.
var codecs = []codec{
	{"gzip", []string{".gz", ".gzip"}, []string{"\x1f\x8b\x08"}, (*Decoder).openGzip},
	{"zstd", []string{".zst", ".zstd"}, []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, (*Decoder).openZstd},
	{"bzip2", []string{".bz2"}, []string{"BZh91AY&SY"}, (*Decoder).openBzip2},
	{"zlib", []string{".deflate", ".zlib"}, nil, (*Decoder).openZlib},
	{"Hadoop snappy", []string{".snappy"}, nil, (*Decoder).openHadoopSnappy},
	{"Hadoop LZ4", []string{".lz4"}, nil, (*Decoder).openHadoopLZ4},
	{"snappy", []string{".sz"}, []string{"\xff\x06\x00\x00sNaPpY"}, (*Decoder).openSnappy},
	{"LZ4", nil, []string{"\x04\x22\x4d\x18"}, (*Decoder).openLZ4},
}

// Decoder opens one source after another, and reuses its buffers. The zero Decoder is ready.
// It starts no goroutine, so it needs no closing.
type Decoder struct {
	gzip   gzip.Reader
	zstd   *zstd.Decoder
	hadoop blockReader
}

// TrimEnding gives the name that a file had before it was compressed.
func TrimEnding(name string) string {
	if byEnding(name) == nil {
		return name
	}
	return strings.TrimSuffix(name, filepath.Ext(name))
}

func byEnding(name string) *codec {
	ending := strings.ToLower(filepath.Ext(name))
	for i := range codecs {
		if slices.Contains(codecs[i].endings, ending) {
			return &codecs[i]
		}
	}
	return nil
}

// HasPrefix peeks at r, and waits for no more bytes than it takes to tell.
func HasPrefix(r *bufio.Reader, prefix string) bool {
	for n := 1; n <= len(prefix); n++ {
		if start, _ := r.Peek(n); string(start) != prefix[:n] {
			return false
		}
	}
	return true
}

// Open gives the plain bytes of r, which is r itself if it is not compressed.
// The result is valid until the next Open.
func (d *Decoder) Open(name string, r *bufio.Reader) (io.Reader, error) {
	found := byEnding(name)
	for i := range codecs {
		if slices.ContainsFunc(codecs[i].magics, func(magic string) bool { return HasPrefix(r, magic) }) {
			found = &codecs[i]
		}
	}
	if found == nil {
		return r, nil
	}
	plain, err := found.open(d, r)
	if err != nil {
		return nil, damaged(found.name, err)
	}
	return &explainer{from: plain, codec: found.name}, nil
}

func (d *Decoder) openGzip(r *bufio.Reader) (io.Reader, error) { return &d.gzip, d.gzip.Reset(r) }

func (d *Decoder) openZstd(r *bufio.Reader) (_ io.Reader, err error) {
	if d.zstd == nil {
		// Low-memory mode moves the whole window after every few blocks.
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow),
			zstd.WithDecoderLowmem(false))
		if err != nil {
			return nil, err
		}
	}
	return d.zstd, d.zstd.Reset(r)
}

func (*Decoder) openBzip2(r *bufio.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }

func (*Decoder) openSnappy(r *bufio.Reader) (io.Reader, error) { return s2.NewReader(r), nil }

func (*Decoder) openZlib(r *bufio.Reader) (io.Reader, error) {
	return &joined{from: r, open: func() (io.Reader, error) { return zlib.NewReader(r) }}, nil
}

func (*Decoder) openLZ4(r *bufio.Reader) (io.Reader, error) { return lz4.NewReader(r), nil }

// joined reads streams that were concatenated, for a library that stops after the first.
type joined struct {
	from    *bufio.Reader
	open    func() (io.Reader, error)
	current io.Reader
}

func (j *joined) Read(p []byte) (n int, err error) {
	if j.current == nil {
		if _, err := j.from.Peek(1); err != nil {
			return 0, err
		}
		if j.current, err = j.open(); err != nil {
			return 0, err
		}
	}
	if n, err = j.current.Read(p); errors.Is(err, io.EOF) {
		j.current, err = nil, nil
	}
	return n, err
}

// explainer puts the codec's name in its error, and repeats it, since a Peek may drop the first.
type explainer struct {
	from  io.Reader
	codec string
	err   error
}

func (e *explainer) Read(p []byte) (n int, _ error) {
	if e.err != nil {
		return 0, e.err
	}
	if n, e.err = e.from.Read(p); e.err != nil && e.err != io.EOF { //nolint:errorlint // a wrapped EOF is a cut, not an end
		e.err = damaged(e.codec, e.err)
	}
	return n, e.err
}

func damaged(codec string, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("the %s data is cut short", codec)
	}
	return fmt.Errorf("not valid %s data: %w", codec, err)
}
