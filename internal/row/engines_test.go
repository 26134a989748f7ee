package row

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardload/internal/value"
)

func open(t testing.TB, paths ...string) []Source {
	t.Helper()
	sources, err := Sources(paths, nil)
	if err != nil {
		t.Fatal(err)
	}
	return sources
}

func glob(t testing.TB, pattern string, count int) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) != count {
		t.Fatalf("%s matches %d paths, want %d: %v", pattern, len(paths), count, err)
	}
	return paths
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func hashes(t testing.TB, opts Options, sources []Source) (map[string]map[string]string, Totals) {
	t.Helper()
	got := map[string]map[string]string{}
	opts.Type, opts.Key = value.Hash, cols("id")
	totals, err := Read(t.Context(), sources, opts, func(b *value.Batch) error {
		for i := range b.Len() {
			fields := map[string]string{}
			for all := elements(b.At(i).Body); len(all) > 0; all = all[2:] {
				fields[all[0]] = all[1]
			}
			got[string(b.At(i).Key)] = fields
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return got, totals
}

func TestSparkUsers(t *testing.T) {
	for _, folder := range glob(t, "testdata/spark/users-*", 8) {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			var want map[string]map[string]string
			if err := json.Unmarshal(readFile(t, "testdata/spark/users.expected.json"), &want); err != nil {
				t.Fatal(err)
			}
			opts := Options{Progress: new(atomic.Int64)}
			if strings.HasSuffix(folder, "hive") {
				opts.Columns = cols("id,name,city,clicks")
				delete(want, "u6")
			}
			sources := open(t, folder)
			got, _ := hashes(t, opts, sources)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			var size int64
			for _, source := range sources {
				size += source.Size
			}
			if opts.Progress.Load() != size {
				t.Errorf("progress is %d, want %d", opts.Progress.Load(), size)
			}
		})
	}
}

func TestSparkPairs(t *testing.T) {
	var want []string
	for i := range 12000 {
		want = append(want, fmt.Sprintf("k1:%06d=%s", i, strings.Repeat(fmt.Sprint("v", i%97), 9)))
	}
	for _, folder := range glob(t, "testdata/spark/pairs-*", 5) {
		got, _, err := load(t, Options{}, open(t, folder)...)
		if err != nil || strings.Join(got, "\n") != strings.Join(want, "\n") {
			t.Errorf("%s: %d keys differ from those written: %v", folder, len(got), err)
		}
	}
}

func TestSparkTypes(t *testing.T) {
	sources := open(t, "testdata/spark/typed-parquet")
	got, totals := hashes(t, Options{}, sources)
	want := map[string]string{
		"ctr": "0.25", "f32": "0.1", "price": "19.9900", "ok": "true", "day": "2026-12-31", "seen": "2026-12-31T23:59:58.123Z",
		"blob": "\x00\xff\t\r\n", "recs": `["i9","i2","i9"]`, "weights": `{"a":0.5,"b":2}`,
	}
	if diff := cmp.Diff(want, got["1"]); diff != "" {
		t.Error(diff)
	}
	want = map[string]string{
		"ctr": "1e-9", "f32": "3.5", "price": "-0.0001", "ok": "false", "day": "1969-12-31", "seen": "1970-01-01T00:00:00Z",
		"blob": "", "recs": "[]", "weights": "{}",
	}
	if diff := cmp.Diff(want, got["9007199254740993"]); diff != "" {
		t.Error(diff)
	}
	if totals != (Totals{Rows: 3, Empty: 1}) {
		t.Errorf("totals are %+v, keys %q", totals, got)
	}
	for want, opts := range map[string]Options{
		"1=i9|i2|i9":           {Type: value.List, Value: cols("recs")},
		"1=a|0.5|b|2":          {Type: value.ZSet, Value: cols("weights")},
		"t:1=a|0.5|b|2":        {Type: value.Hash, Value: cols("weights"), Prefix: "t:"},
		"1=true|1798761598123": {Type: value.ZSet, Value: cols("ok"), Score: "seen"},
		`1={"ok":true,"price":19.9900,"day":"2026-12-31","blob":"AP8JDQo="}`: {Value: cols("ok,price,day,blob")},
	} {
		opts.Key = cols("id")
		if got, _, err := load(t, opts, sources...); err != nil || got[0] != want {
			t.Errorf("got %q, %v; want %q first", got, err, want)
		}
	}
}

func TestHadoopCodecs(t *testing.T) {
	want := map[string][]string{"hello": {"hello="}, "empty": nil, "big": {"hello=", strings.Repeat("x", 599999) + "="}}
	for _, path := range glob(t, "testdata/hadoop-codecs/*", 10) {
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		got, _, err := load(t, Options{Remove: true}, open(t, path)...)
		if err != nil || !cmp.Equal(want[name], got) {
			t.Errorf("%s: got %.40q, %v", path, got, err)
		}
	}
}
