package shuffle

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// sortedByToken routes rows from the given sources, of count in all, and gives each partition's sorted lines.
func sortedByToken(t *testing.T, opts WriterOptions, sources, rows int, key func(row int) string) (map[string][]string, map[string][]string) {
	var out strings.Builder
	want := map[string][]string{}
	opts.Flags, opts.MaxLine, opts.Bundled, opts.Source.Rank = NewFlags(nil), 4096, true, RankByID
	for id := range sources {
		opts.Source.ID = uint64(id)
		w := NewWriter(&out, opts)
		for row := range rows {
			item := fmt.Sprint(id, "-", row)
			want[key(row)] = append(want[key(row)], item)
			if err := w.Add(element(key(row), item)); err != nil {
				t.Fatal(err)
			}
		}
		if err := w.Finish(Totals{}); err != nil {
			t.Fatal(err)
		}
	}
	byToken := map[string][]string{}
	for _, line := range slices.Sorted(strings.Lines(out.String())) {
		byToken[line[:tokenSize]] = append(byToken[line[:tokenSize]], line)
	}
	return byToken, want
}

// byLength is a router that has nothing to do with slots.
type byLength int

func (shards byLength) Shard(key []byte) int { return len(key) % int(shards) }

func TestBundlesCutTheLinesAndKeepTheOrder(t *testing.T) {
	const sources, rows = 2, 200_000
	key := func(row int) string { return fmt.Sprint(strings.Repeat("k", row%3), row%20_011) }
	for name, opts := range map[string]WriterOptions{
		"by slot":                      {Partitions: 7},
		"more partitions than shards":  {Partitions: 7, Router: byLength(3), Shards: 3},
		"fewer partitions than shards": {Partitions: 2, Router: byLength(3), Shards: 3},
	} {
		t.Run(name, func(t *testing.T) {
			opts.Source.Count = sources
			byToken, want := sortedByToken(t, opts, sources, rows, key)
			all, count := map[string][]string{}, 0
			for _, lines := range byToken {
				count += len(lines)
				_, got, err := lists(strings.Join(lines, ""))
				if err != nil {
					t.Fatal(err)
				}
				for key, items := range got {
					all[key] = append(all[key], items...)
				}
			}
			if len(all) != len(want) || count > sources*rows/5 {
				t.Fatalf("%d keys of %d came, in %d lines", len(all), len(want), count)
			}
			for key, items := range want {
				if !slices.Equal(all[key], items) {
					t.Fatalf("key %q: -want +got:\n%s", key, cmp.Diff(items, all[key]))
				}
			}
		})
	}
}

func TestAHotKeyIsBundledOnlyUpToTheSourcesShare(t *testing.T) {
	const count = 1000
	byToken, _ := sortedByToken(t, WriterOptions{Partitions: 1, Source: Source{Count: count}}, 1, 20_000, func(int) string { return "hot" })
	bundled := 0
	for _, line := range byToken["000"] {
		if isBundle([]byte(line[tokenSize+1:])) {
			bundled += len(line)
		}
	}
	if share := bandLimit / count; bundled < share/2 || bundled > share {
		t.Fatalf("%d bytes are in bundles, and the share is %d", bundled, share)
	}
}
