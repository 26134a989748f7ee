package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
)

// shellPipeline runs a line of bash in dir, with the binaries on PATH and args as $1 and so on.
func shellPipeline(t *testing.T, dir, line string, args ...string) result {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-o", "pipefail", "-c", line, "bash"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(command("reducer").Env, "PATH="+binDir+":"+os.Getenv("PATH"))
	return start(t, cmd).wait()
}

// routedOf gives the partitioner's lines for rows, sorted.
func routedOf(t *testing.T, rows string, flags ...string) []string {
	t.Helper()
	return slices.Sorted(strings.Lines(run(t, rows, "partitioner", flags...).wantStatus(t, 0).stdout))
}

// scatteredParts writes three files of rows with repeats and binary values, some longer than a
// pipe writes at once. It gives what Redis makes of the same rows, one plain command each.
func scatteredParts(t *testing.T, dir, keyType string) redistest.Data {
	random, oracle := rand.New(rand.NewPCG(1, 2)), redistest.Start(t)
	pipe := oracle.Client.Pipeline()
	for part := range 3 {
		var rows strings.Builder
		for range 300 {
			key, name, score := fmt.Sprintf("k é%%%d", random.IntN(20)), fmt.Sprint("f", random.IntN(9)), random.IntN(99)
			item := strings.Repeat([]string{"x", "\x00\xff\t\n\r", "~ "}[random.IntN(3)], []int{0, 1, 2, 3, 50, 5000}[random.IntN(6)])
			middle := ""
			switch keyType {
			case "string":
				pipe.Set(t.Context(), key, item, 0)
			case "hash":
				pipe.HSet(t.Context(), key, name, item)
				middle = name + "\t"
			case "set":
				pipe.SAdd(t.Context(), key, item)
			case "zset":
				pipe.ZAdd(t.Context(), key, redis.Z{Score: float64(score), Member: item})
				middle = fmt.Sprint(score, "\t")
			case "list":
				pipe.RPush(t.Context(), key, item)
			}
			fmt.Fprintf(&rows, "%s\t%s%s\n", key, middle, base64.StdEncoding.EncodeToString([]byte(item)))
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint("part-", part)), []byte(rows.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := pipe.Exec(t.Context()); err != nil {
		t.Fatal(err)
	}
	return redistest.Snapshot(t, oracle)
}

func TestEveryShellFormLeavesTheSameData(t *testing.T) {
	t.Parallel()
	recipe, err := filepath.Abs("../scripts/shell-load.sh")
	if err != nil {
		t.Fatal(err)
	}
	forms := map[string]string{
		"loader":   `loader load --json "$@" part-*`,
		"one pipe": `cat part-* | partitioner --partitions 1 "$@" | LC_ALL=C sort | reducer "$@"`,
		"xargs": `seq 0 2 | xargs -P 3 -I{} sh -c 'partitioner --partitions 1 --part {}/3 "$@" < part-{}' sh "$@" |
			LC_ALL=C sort | reducer "$@"`,
	}
	for _, partitions := range []int{1, 3, 7, 31} {
		forms[fmt.Sprint(partitions, " reducers")] = fmt.Sprintf(`%q -P 3 %d part-* -- "$@"`, recipe, partitions)
	}
	cluster := redistest.StartCluster(t, 3, 0)
	for _, keyType := range []string{"string", "hash", "set", "zset", "list"} {
		dir := t.TempDir()
		want := scatteredParts(t, dir, keyType)
		for _, form := range slices.Sorted(maps.Keys(forms)) {
			for _, master := range cluster.Masters {
				master.Do("FLUSHALL")
			}
			r := shellPipeline(t, dir, forms[form], "--redis", cluster.Addr, "--type", keyType, "--encoding", "base64").wantStatus(t, 0)
			if diff := cmp.Diff(want, cluster.Snapshot()); diff != "" {
				t.Fatalf("%s by %s: -want +got:\n%.3000s", keyType, form, diff)
			}
			var rows, keys int
			for line := range strings.Lines(r.stdout) {
				var receipt struct{ Rows, Keys int }
				if err := json.Unmarshal([]byte(line), &receipt); err != nil {
					t.Fatal(err)
				}
				rows, keys = rows+receipt.Rows, keys+receipt.Keys
			}
			if rows != 900 || keys != len(want) {
				t.Errorf("%s by %s: the receipts count %d rows and %d keys, want 900 and %d", keyType, form, rows, keys, len(want))
			}
		}
	}
}

func TestAHugeValueSurvivesASharedPipe(t *testing.T) {
	t.Parallel()
	server, dir := redistest.Start(t), t.TempDir()
	values := []string{strings.Repeat("0123456789abcde ", 4<<20), strings.Repeat("é", 1<<20)}
	for i, text := range values {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint("part-", i)), fmt.Appendf(nil, "k%d\t%s\n", i, text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	shellPipeline(t, dir, `seq 0 1 | xargs -P 2 -I{} sh -c 'partitioner --partitions 1 < part-{}' | LC_ALL=C sort | reducer --redis "$1"`,
		server.Addr).wantStatus(t, 0)
	for i, text := range values {
		if server.Do("GET", fmt.Sprint("k", i)) != text {
			t.Errorf("value %d differs", i)
		}
	}
}

func TestAReducerConnectsOnlyToItsOwnMaster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0)
	var rows strings.Builder
	for i := range 500 {
		fmt.Fprintf(&rows, "k%d\tv\n", i)
	}
	// Of 6 partitions, number 2 lies within the second master's slots, and its token is 002.
	lines := slices.DeleteFunc(routedOf(t, rows.String(), "--partitions", "6"), func(line string) bool { return line[:3] != "002" })
	other := cluster.Masters[2]
	before := other.Info("total_connections_received")
	run(t, strings.Join(lines, ""), "reducer", "--redis", cluster.Addr, "--part", "2/6").wantStatus(t, 0)
	if after := other.Info("total_connections_received"); after != before {
		t.Errorf("the third master's connections went from %s to %s", before, after)
	}
	if keys := cluster.Masters[1].Do("DBSIZE"); keys != int64(len(lines)-2) {
		t.Errorf("the second master has %d keys from %d lines", keys, len(lines))
	}
}
