package group

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardload/internal/fault"
	"shardload/internal/value"
)

func part(key, element string) value.Value {
	return value.Value{Key: []byte(key), Body: value.AppendElement(nil, []byte(element)), Len: 1, Rows: 1}
}

func elements(v value.Value) (all []string) {
	for rest := v.Body; len(rest) > 0; {
		var element []byte
		element, rest = value.NextElement(rest)
		all = append(all, string(element))
	}
	return all
}

func TestSpoolGivesEachKeyOnceWithItsRowsInOrder(t *testing.T) {
	for name, c := range map[string]struct{ memory, keys, hotPercent int }{
		"in memory":            {64 << 20, 5000, 0},
		"spilled":              {1 << 20, 5000, 0},
		"dealt out again":      {64 << 10, 50000, 0},
		"with one huge key":    {1 << 20, 5000, 50},
		"nothing but that key": {1 << 20, 1, 100},
	} {
		t.Run(name, func(t *testing.T) {
			dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
			spool := NewSpool(Options{Joining: Joining{Type: value.List}, Memory: c.memory, TempDir: dir})
			defer spool.Close()
			want := map[string][]string{}
			for i := range 100_000 {
				key, element := strconv.Itoa(random.IntN(c.keys)), fmt.Sprintf("%020d", i)
				if random.IntN(100) < c.hotPercent {
					key = "hot"
				}
				if i%20_000 == 0 {
					element = strings.Repeat(element, 10_000) // larger than a block
				}
				want[key] = append(want[key], element)
				if err := spool.Add(part(key, element)); err != nil {
					t.Fatal(err)
				}
			}
			if spilled := spool.store.size > 0; spilled != (c.memory < 64<<20) {
				t.Fatalf("spilled is %v", spilled)
			}
			if files, _ := os.ReadDir(dir); len(files) > 0 {
				t.Fatalf("%v would outlive a kill", files)
			}
			got := map[string][]string{}
			err := spool.Each(t.Context(), func(v value.Value) error {
				if got[string(v.Key)] != nil || v.Len != len(elements(v)) || v.Rows != v.Len {
					return fmt.Errorf("key %s came twice, or with wrong counts", v.Key)
				}
				got[string(v.Key)] = elements(v)
				return nil
			})
			if err != nil || !cmp.Equal(want, got) {
				t.Fatalf("error %v, and %d keys of %d, not all alike", err, len(got), len(want))
			}
		})
	}
}

func TestSpoolNamesAFolderThatItCannotUse(t *testing.T) {
	spool := NewSpool(Options{Memory: 1 << 10, TempDir: "/no/such/folder"})
	var err error
	for i := 0; err == nil && i < 1000; i++ {
		err = spool.Add(part(strconv.Itoa(i), "x"))
	}
	if err == nil || !strings.Contains(err.Error(), "/no/such/folder") || !strings.Contains(err.Error(), "--temp-dir") {
		t.Fatalf("got %v", err)
	}
}

func TestGuardFindsAKeyThatComesBackAfterItHasSpilled(t *testing.T) {
	for _, repeat := range []bool{false, true} {
		guard := NewGuard("stdin", t.TempDir())
		defer guard.Close()
		guard.keys.opts.Memory, guard.keys.store.blockSize = 1<<20, 1<<10
		for i := range 200_000 {
			if err := guard.Add(value.Value{Key: fmt.Appendf(nil, "key:%d", i)}); err != nil {
				t.Fatal(err)
			}
		}
		if clear(guard.recent); repeat { // as if a billion keys had passed
			if err := guard.Add(value.Value{Key: []byte("key:7")}); err != nil {
				t.Fatal(err)
			}
		}
		err := guard.Finish(t.Context())
		if found := fault.Status(err) == fault.StatusInput && strings.Contains(err.Error(), `"key:7"`); found != repeat || !repeat && err != nil {
			t.Fatalf("repeat is %v, and the error %v", repeat, err)
		}
		if guard.keys.store.size == 0 {
			t.Fatal("nothing was spilled")
		}
	}
}

func TestJoinerKeepsAHotKeySmall(t *testing.T) {
	var got value.Value
	joiner := NewJoiner(Joining{Type: value.String}, func(v value.Value) error { got = v; return nil })
	for i := range 100 {
		if err := joiner.Add(part("hot", strings.Repeat(strconv.Itoa(i%10), 1<<20))); err != nil {
			t.Fatal(err)
		}
	}
	if err := joiner.Flush(); err != nil || len(got.Body) > firstCompaction || got.Rows != 100 || !bytes.HasSuffix(got.Body, []byte("99")) {
		t.Fatalf("error %v, %d bytes, %d rows", err, len(got.Body), got.Rows)
	}
}
