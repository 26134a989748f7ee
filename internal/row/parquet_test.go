package row

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"

	"shardload/internal/fault"
	"shardload/internal/value"
)

func writeFile(t testing.TB, path string, data []byte) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestArrowTypes(t *testing.T) {
	want := map[string]map[string]string{
		"1": {
			"items": `[{"sku":"a\"","tags":["x",null],"n":1},null,{"tags":[]}]`, "grid": "[[1,2],[],null,[3]]",
			"by": `{"7":[0.5],"8":null}`, "who": `{"name":"é\n"}`, "blobs": `["/wA=",""]`, "vec": "[0.1,-2]",
			"u32": "4294967295", "u64": "18446744073709551615", "i8": "-128", "half": "-1.5", "odd": "NaN",
			"wide": "-12345678901234567890123456.780", "at": "1969-12-31T23:59:59.999999999Z", "clock": "23:59:01.5",
			"uid": "00112233-4455-6677-8899-aabbccddeeff",
		},
		"2": {
			"items": "[]", "grid": "[[]]", "by": "{}", "who": `{"age":3}`, "u32": "0", "u64": "0", "i8": "0",
			"half": "65504", "odd": "-Infinity", "wide": "0.005", "at": "1970-01-01T00:00:01.000000001Z",
		},
		"3": {"odd": "1e+21"},
	}
	for _, path := range glob(t, "testdata/arrow/*.parquet", 3) {
		got, _ := hashes(t, Options{}, open(t, path))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(path, diff)
		}
		for want, opts := range map[string]Options{
			"1=\xff\x00|":                        {Type: value.List, Value: cols("blobs")},
			"1=\xcd\xcc\xcc\x3d\x00\x00\x00\xc0": {Vector: "vec"},
		} {
			opts.Key = cols("id")
			if got, _, err := load(t, opts, open(t, path)...); err != nil || !cmp.Equal(got, []string{want}) {
				t.Errorf("%s: got %q, %v; want %q", path, got, err, want)
			}
		}
	}
}

func TestParquetAcrossPagesAndGroups(t *testing.T) {
	type record struct {
		ID   string  `parquet:"id"`
		Recs []int64 `parquet:"recs,list"`
	}
	var records []record
	var want []string
	for i := range 5000 {
		r, texts := record{ID: fmt.Sprint("k", i)}, []string{}
		for j := range i%90 + 1 {
			r.Recs, texts = append(r.Recs, int64(i*j)), append(texts, fmt.Sprint(i*j))
		}
		records, want = append(records, r), append(want, r.ID+"="+strings.Join(texts, "|"))
	}
	records[4000].ID, want = "", append(want[:4000], want[4001:]...)
	path := filepath.Join(t.TempDir(), "000000_0")
	if err := parquet.WriteFile(path, records, parquet.PageBufferSize(4096), parquet.MaxRowsPerRowGroup(1300)); err != nil {
		t.Fatal(err)
	}
	var rejects bytes.Buffer
	var told error
	opts := Options{Type: value.List, MaxBadRows: 1, Rejects: &rejects, OnReject: func(err error) { told = err }}
	got, _, err := load(t, opts, open(t, path)...)
	if err != nil || !cmp.Equal(want, got) {
		t.Errorf("%d keys differ from those written: %v", len(got), err)
	}
	if fmt.Sprint(told) != path+`:4001: the key in column "id" is null or empty` || !strings.HasPrefix(rejects.String(), `{"id":"","recs":[0,4000,`) {
		t.Errorf("rejected %.40q: %v", rejects.String(), told)
	}
}

// Spark's pages have checksums, so a change is an error, or lies in a name or a part that is not read.
func TestDamagedParquet(t *testing.T) {
	paths := append(glob(t, "testdata/spark/typed-parquet/*.parquet", 1), "testdata/arrow/v2-lz4.parquet")
	for _, original := range paths {
		whole, path, refused := readFile(t, original), filepath.Join(t.TempDir(), "a.parquet"), 0
		for i := 0; i < len(whole); i += 53 {
			damaged := bytes.Clone(whole)
			damaged[i] ^= 0xff
			_, _, err := load(t, Options{Type: value.Hash, Key: cols("id")}, open(t, writeFile(t, path, damaged))...)
			if err != nil {
				refused++
			}
			if err != nil && (fault.Status(err) == fault.StatusFailed || !strings.HasPrefix(err.Error(), path)) {
				t.Fatalf("byte %d: %v", i, err)
			}
		}
		_, _, err := load(t, Options{}, open(t, writeFile(t, path, whole[:len(whole)-1]))...)
		if refused == 0 || !strings.Contains(fmt.Sprint(err), "a.parquet: not a whole Parquet file") {
			t.Errorf("refused %d damaged files, and said of a cut one: %v", refused, err)
		}
	}
}
