package e2e

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"shardload/internal/redistest"
)

// mixedSizes has values on both sides of each size at which buffers are borrowed, shared or sent without a copy.
// Some keys have several rows, and no two values are alike, so a buffer that is reused too soon shows.
func mixedSizes(kind string) loadPlan {
	plan, random := loadPlan{flags: []string{"--type", kind}, want: redistest.Data{}}, rand.NewChaCha8([32]byte{})
	pick, sizes := rand.New(random), []int{600, 5, 40 << 10, 63 << 10, 65 << 10, 130 << 10, 255 << 10, 257 << 10, 700 << 10, 1 << 20, 1200 << 10}
	var rows strings.Builder
	for row, number := 0, 0; row < 100; row, number = row+1, number+min(pick.IntN(4), 1) {
		size := sizes[pick.IntN(min(row+1, len(sizes)))]
		if row == 50 {
			size = 5 << 20
		}
		noise := make([]byte, size/2)
		_, _ = random.Read(noise)
		key, text := fmt.Sprint("k", strings.Repeat("ey", number%3), number), hex.EncodeToString(noise)
		v := plan.want[key]
		if v.Type = kind; kind == "list" {
			v.List = append(v.List, text)
		} else {
			v.String = text
		}
		plan.want[key] = v
		fmt.Fprintf(&rows, "%s\t%s\n", key, text)
	}
	plan.rows = rows.String()
	return plan
}

func TestValuesOfMixedSizesSurviveAReplay(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"string", "list"} {
		plan := mixedSizes(kind)
		path := saveAs(t, filepath.Join(t.TempDir(), "rows.tsv"), plan.rows)
		for name, script := range map[string]string{
			"reducer": `reducer "$@" < rows.tsv`,
			"loader":  `loader load rows.tsv "$@"`,
			"routed":  `partitioner --partitions 1 "$1" "$2" < rows.tsv | LC_ALL=C sort | reducer "$@"`,
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				server := redistest.Start(t)
				link := redistest.NewLink(t, server.Addr)
				link.ResetRandomly(1, 8<<20)
				shellPipeline(t, filepath.Dir(path), script, append(plan.flags, "--redis", link.Addr)...).wantStatus(t, 0)
				plan.check(t, redistest.Snapshot(t, server))
				if link.Resets() == 0 {
					t.Error("no connection broke")
				}
			})
		}
	}
}
