package row

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"shardload/internal/fault"
	"shardload/internal/value"
)

// load gives each key as "key=element|element", with "+ttl" if it has one.
func load(t testing.TB, opts Options, sources ...Source) ([]string, Totals, error) {
	t.Helper()
	var values []value.Value
	totals, err := Read(t.Context(), sources, opts, func(b *value.Batch) error {
		for i := range b.Len() {
			v := b.At(i)
			if n := len(values); n == 0 || string(values[n-1].Key) != string(v.Key) {
				values = append(values, value.Value{Key: []byte(string(v.Key))})
			}
			values[len(values)-1].Join(v)
		}
		return nil
	})
	var keys []string
	for _, v := range values {
		key := string(v.Key) + "=" + strings.Join(elements(v.Body), "|")
		if v.TTL != 0 {
			key += fmt.Sprint("+", v.TTL)
		}
		keys = append(keys, key)
	}
	return keys, totals, err
}

func elements(body []byte) (all []string) {
	for len(body) > 0 {
		var element []byte
		element, body = value.NextElement(body)
		all = append(all, string(element))
	}
	return all
}

func cols(list string) []string { return strings.Split(list, ",") }

func text(name, content string) Source { return Stream(name, strings.NewReader(content)) }

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOrderAndLinesAcrossChunks(t *testing.T) {
	const rows = 60000
	input := []byte("title\n\nid,v\n")
	for i := range rows {
		input = fmt.Appendf(input, "%d,\"a\n%d\"\n", i, i)
	}
	path, next := writeFile(t, filepath.Join(t.TempDir(), "a.csv"), input), 0
	totals, err := Read(t.Context(), open(t, path), Options{Key: cols("id")}, func(b *value.Batch) error {
		for i := range b.Len() {
			v := b.At(i)
			if string(v.Key) != fmt.Sprint(next) || v.Line != int64(4+2*next) || b.Source != path {
				return fmt.Errorf("row %d is %q at %s:%d", next, v.Key, b.Source, v.Line)
			}
			next++
		}
		return nil
	})
	if err != nil || next != rows || totals.Rows != rows {
		t.Error(next, totals, err)
	}
}

func TestBadRowBudget(t *testing.T) {
	var rejects bytes.Buffer
	var told []string
	opts := Options{
		MaxBadRows: 3, Prefix: "p", Rejects: &rejects, OnReject: func(err error) { told = append(told, err.Error()) },
		CheckKey: func(key []byte) error {
			if string(key) == "px" {
				return errors.New("no x")
			}
			return nil
		},
	}
	got, totals, err := load(t, opts, text("a", "k\t1\nshort\r\nx\t2"), text("b", "\t3\nl\t4\n"))
	want := []string{`a:2: row "short" has 1 column, wanted 2`, "a:3: no x", "b:1: the key in column 1 is null or empty"}
	if err != nil || !cmp.Equal(got, []string{"pk=1", "pl=4"}) || totals != (Totals{Rows: 5, Rejected: 3}) ||
		!cmp.Equal(told, want) || rejects.String() != "short\r\nx\t2\n\t3\n" {
		t.Errorf("got %q, %+v, %v; told %q; saved %q", got, totals, err, told, &rejects)
	}
	_, _, err = load(t, opts, text("a", "1\n2\n"), text("b", "3\n4\n"))
	if want := `b:2: row "4" has 1 column, wanted 2 (that is one more bad row than --max-bad-rows 3)`; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

// Each row must come out before the next goes in, and the last read never returns.
func TestSlowPipe(t *testing.T) {
	for _, cancels := range []bool{false, true} {
		r, w := io.Pipe()
		ctx, cancel := context.WithCancelCause(t.Context())
		stop, seen := errors.New("stop"), 0
		write := func() { _, _ = io.WriteString(w, "B\t\n") } // B also starts bzip2's magic
		go write()
		_, err := Read(ctx, []Source{Stream("pipe", r)}, Options{}, func(*value.Batch) error {
			switch seen++; {
			case seen < 50:
				go write()
			case cancels:
				cancel(stop)
			default:
				return stop
			}
			return nil
		})
		if !errors.Is(err, stop) || seen != 50 {
			t.Errorf("after %d batches: %v", seen, err)
		}
		cancel(w.Close())
	}
}

func TestFolders(t *testing.T) {
	root := t.TempDir()
	for name, content := range map[string]string{
		"day=2/_h=a%3Ab/part-1.csv": "v,id\ny,2\n", "day=1/_h=50%/part-1.csv": "id,v\nb,x\n", "day=1/_h=50%/part-0.csv": "id,v\na,x\n",
		"day=1/_h=50%/empty.csv": "", "day=1/.crc": "?", "_logs/x": "?", "_SUCCESS": "{}", "_temporary/0": "?",
	} {
		writeFile(t, filepath.Join(root, name), []byte(content))
	}
	got, _, err := load(t, Options{Type: value.Hash, Key: cols("day,id")}, open(t, root)...)
	if diff := cmp.Diff([]string{"1:a=_h|50%|v|x", "1:b=_h|50%|v|x", "2:2=_h|a:b|v|y"}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	writeFile(t, filepath.Join(root, "day=2/_temporary/0"), nil)
	if _, err := Sources([]string{root}, nil); fault.Status(err) != fault.StatusInput || !strings.Contains(err.Error(), "day=2: holds _temporary and no _SUCCESS") {
		t.Error(err)
	}
	if _, err := Sources([]string{"s3://bucket/x"}, nil); fault.Status(err) != fault.StatusUsage || !strings.Contains(err.Error(), "pipe it in") {
		t.Error(err)
	}
}

func TestFIFO(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	sources := open(t, path)
	go os.WriteFile(path, []byte("k\tv\n"), 0o600)
	if got, _, err := load(t, Options{}, sources...); err != nil || !cmp.Equal(got, []string{"k=v"}) || sources[0].Size != -1 {
		t.Error(got, err, sources)
	}
}
