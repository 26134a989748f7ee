package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"shardload/internal/redistest"
)

func TestDataToolsReadEveryLayout(t *testing.T) {
	t.Parallel()
	var lines []string
	for i := range 500 {
		lines = append(lines, fmt.Sprintf("u:%03d\tvalue %d\n", i, i))
	}
	rows := strings.Join(lines, "")
	for _, shape := range [][]string{{}, {"--compress", "zstd"}, {"--layout", "packed"}, {"--layout", "packed", "--compress", "snappy"}} {
		t.Run(strings.Join(shape, " "), func(t *testing.T) {
			server := redistest.Start(t)
			loader := func(stdin string, status int, args ...string) result {
				t.Helper()
				return run(t, stdin, "loader", append(args, "--redis", server.Addr, "--dataset", "d")...).wantStatus(t, status)
			}
			want := func(got, want string) {
				t.Helper()
				if got != want {
					t.Errorf("got %.300q, want %.300q", got, want)
				}
			}
			exported := func(flags ...string) string {
				text := loader("", 0, append([]string{"export", "--format", "tsv"}, flags...)...).stdout
				return strings.Join(slices.Sorted(strings.Lines(text)), "")
			}
			loader(rows, 0, append([]string{"load", "--expect-rows", "500", "-"}, shape...)...)
			want(loader("", 0, "get", "u:042").stdout, "value 42\n")
			loader("", 1, "get", "u:500")
			want(exported(), rows)
			want(exported("--prefix", "u:01"), strings.Join(lines[10:20], ""))

			want(loader(rows, 0, append([]string{"verify", "-"}, shape...)...).stderr, "loader: checked 500 keys: all match\n")
			other := strings.Join(lines[3:], "") + "u:499\tchanged\nu:500\tnew\nu:501\tnew\n"
			want(loader(other, 1, "verify", "-").stderr, "loader: checked 499 keys: 2 missing, 1 different, 3 extra\n")
			want(loader(lines[0], 1, "verify", "-").stderr, "loader: checked 1 key: 499 extra\n")
			want(loader(rows, 0, "verify", "--sample", "20", "-").stderr, "loader: checked a sample of 20 keys: all match\n")

			runPrinted(t, loader("", 0, "export"))
			want(fmt.Sprint(server.Do("GET", "shardload:{d}:current")), "2")
			loader(rows, 0, "verify", "-")
			want(loader("", 0, "get", "--dataset-version", "1", "u:007").stdout, "value 7\n")
		})
	}
}
