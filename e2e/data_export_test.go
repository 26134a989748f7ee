package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
)

// awkwardTexts are what a row format is most likely to mangle.
var awkwardTexts = []string{
	"", " ", " lead", "trail ", ` "q"`, `"`, `""`, `a"b`, `\`, `\"`, `\N`, ",", "a,b", "\t", "\n", "\r", "\r\n", "x\r", "\n\n",
	"\x00", "\xff\xfe", "\ufeffbom", "\x1f\x8b\x08", "key", "value", "ttl", "007", "1e3", `{"a":1}`, "[1,2]", "\x01\x02\x03",
}

// fillAwkward stores keys of every type under prefix, some too large to read at once and some with a TTL.
func fillAwkward(t *testing.T, client redis.Cmdable, prefix string) {
	t.Helper()
	random, texts := rand.NewChaCha8([32]byte{}), append([]string{}, awkwardTexts...)
	for i := range 30 {
		text := make([]byte, 1+7*i)
		random.Read(text)
		texts = append(texts, string(text))
	}
	scores := []float64{0.1, -1e-7, 1e21, math.Inf(1), math.Inf(-1), math.MaxFloat64, 1 << 53, 1.0 / 3, 0}
	ctx, pipe := t.Context(), client.Pipeline()
	add := func(name string, i int, text, other string) {
		pipe.HSet(ctx, prefix+"h"+name, text, other)
		pipe.SAdd(ctx, prefix+"s"+name, text)
		pipe.ZAdd(ctx, prefix+"z"+name, redis.Z{Score: scores[i%len(scores)], Member: text})
		pipe.RPush(ctx, prefix+"l"+name, other, text)
	}
	pipe.Set(ctx, prefix, "the prefix itself", 0)
	for i, text := range texts {
		pipe.Set(ctx, prefix+"v"+text, text, 0)
		add(text, i, text, texts[(i+1)%len(texts)])
		add("-all", i, text, text)
		for _, kind := range "vhszl" {
			if i%3 == 0 {
				pipe.Expire(ctx, prefix+string(kind)+text, time.Duration(i+1)*time.Hour)
			}
		}
	}
	for i := range 1250 { // the list ends with a whole piece
		add("{big}", i, fmt.Sprint(i, strings.Repeat("x", 220)), texts[i%len(texts)])
	}
	pipe.Expire(ctx, prefix+"z{big}", time.Hour)
	if _, err := pipe.Exec(ctx); err != nil {
		t.Fatal(err)
	}
}

// runPrinted runs the load commands that an export printed, in a shell, after replacing some of their text.
func runPrinted(t *testing.T, export result, replace ...string) {
	t.Helper()
	_, lines, found := strings.Cut(export.stderr, "to load them back:\n")
	if !found {
		t.Fatalf("no command in %q", export.stderr)
	}
	shell := exec.Command("sh", "-ec", strings.NewReplacer(replace...).Replace(lines))
	shell.Env = append(command("loader").Env, "PATH="+filepath.Dir(binaryPath("loader")))
	shell.Stdin = strings.NewReader(export.stdout)
	start(t, shell).wait().wantStatus(t, 0)
}

func wantSameData(t *testing.T, want, got redistest.Data) {
	t.Helper()
	if diff := cmp.Diff(want.WithoutTTL(), got.WithoutTTL()); diff != "" || len(want) == 0 {
		t.Fatalf("%d keys; -want +got:\n%.3000s", len(want), diff)
	}
	for key, v := range want {
		if back := got[key].TTL; (back == 0) != (v.TTL == 0) || (back-v.TTL).Abs() > 20*time.Minute {
			t.Errorf("key %q has the TTL %v, want %v", key, back, v.TTL)
		}
	}
}

func TestCompatExportThenLoadGivesTheSameData(t *testing.T) {
	t.Parallel()
	from := redistest.Start(t)
	fillAwkward(t, from.Client, "p[*]:")
	want := redistest.Snapshot(t, from)
	from.Do("SET", "p*:other", "v")
	from.Do("ACL", "SETUSER", "default", "-keys", "-flushall", "-flushdb", "-hgetall", "-smembers", "-zrange")
	for _, flags := range [][]string{nil, {"--encoding", "base64", "--codec", "zstd"}} {
		to, folder := redistest.Start(t), t.TempDir()+"/it's here/"
		export := run(t, "", "loader", append([]string{"export", "--redis", from.Addr, "--prefix", "p[*]:", "-o", folder}, flags...)...).wantStatus(t, 0)
		runPrinted(t, export, from.Addr, to.Addr)
		wantSameData(t, want, redistest.Snapshot(t, to))
	}
}

func TestCompatDataToolsOnACluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 2, 1)
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Addr}})
	defer client.Close()
	fillAwkward(t, client, "p:")
	want, folder := cluster.Snapshot(), t.TempDir()
	export := run(t, "", "loader", "export", "--redis", cluster.Addr, "-o", folder).wantStatus(t, 0)
	run(t, "", "loader", "delete", "--redis", cluster.Addr, "--prefix", "p:").wantStatus(t, 0)
	for _, node := range cluster.Nodes() {
		if left := node.Do("DBSIZE"); left != int64(0) {
			t.Fatalf("%s still has %v keys", node.Addr, left)
		}
	}
	runPrinted(t, export)
	wantSameData(t, want, cluster.Snapshot())

	redistest.Eventually(t, func() error { // a replica is listed once the others have heard its offset
		if r := run(t, "", "loader", "export", "--redis", cluster.Addr, "--on-replicas", "--type", "set"); r.status != 0 {
			return fmt.Errorf("%s", r.stderr)
		}
		return nil
	})
	runPrinted(t, export, "loader load", "loader verify --on-replicas")

	// In a slot that is half moved, keys are on either master.
	rows := "{big}1\ta\n{big}2\tb\n{big}3\tc\n{big}4\td\n"
	run(t, rows, "loader", "load", "--redis", cluster.Addr, "-").wantStatus(t, 0)
	slot, other := cluster.Slot("big"), cluster.Masters[0]
	if cluster.Owner(slot) == other {
		other = cluster.Masters[1]
	}
	cluster.BeginMove(slot, other).MoveKeys(5)
	run(t, rows, "loader", "verify", "--redis", cluster.Addr, "-").wantStatus(t, 0)
	runPrinted(t, export, "loader load", "loader verify")
	refused := run(t, "", "loader", "export", "--redis", cluster.Addr, "--retry-for", "0", "--on-replicas").wantStatus(t, 1)
	if !strings.Contains(refused.stderr, "is moving") {
		t.Errorf("stderr: %s", refused.stderr)
	}
}

func TestExportSurvivesLostConnectionsWithoutRepeats(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Do("DEBUG", "POPULATE", 20000, "k")
	link := redistest.NewLink(t, server.Addr)
	cmd := command("loader", "export", "--redis", link.Addr, "--format", "tsv")
	out := &resetOnce{link: link}
	cmd.Stdout = out
	start(t, cmd).wait().wantStatus(t, 0)
	lines := map[string]int{}
	for line := range strings.Lines(out.text.String()) {
		lines[line]++
	}
	for i := range 20000 {
		if line := fmt.Sprintf("k:%d\tvalue:%d\n", i, i); lines[line] != 1 {
			t.Fatalf("%q came %d times", line, lines[line])
		}
	}
	if len(lines) != 20000 || link.Resets() == 0 {
		t.Errorf("%d lines after %d resets", len(lines), link.Resets())
	}
}

// resetOnce breaks a link's connections at the first output, while a full pipe holds the writer up.
type resetOnce struct {
	link *redistest.Link
	text strings.Builder
}

func (r *resetOnce) Write(p []byte) (int, error) {
	if r.text.Len() == 0 {
		r.link.Reset()
	}
	return r.text.Write(p)
}

func TestFailedExportLeavesNothingThatLoads(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Do("DEBUG", "POPULATE", 20000, "k")
	for _, format := range []string{"csv", "tsv"} {
		link := redistest.NewLink(t, server.Addr)
		cmd := command("loader", "export", "--redis", link.Addr, "--format", format, "--retry-for", "0")
		out := &resetOnce{link: link}
		cmd.Stdout = out
		start(t, cmd).wait().wantStatus(t, 1)
		flags := map[string][]string{"csv": {"--key", "key", "--value", "value", "--ttl-column", "ttl"}}[format]
		run(t, out.text.String(), "loader", append([]string{"load", "--dry-run", "--format", format, "-"}, flags...)...).wantStatus(t, 3)
	}

	server.Do("XADD", "k:stream", "*", "a", "b")
	path := filepath.Join(t.TempDir(), "k.csv")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, "", "loader", "export", "--redis", server.Addr, "-o", path).wantStatus(t, 1)
	text, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(filepath.Dir(path)); string(text) != "old" || len(entries) != 1 {
		t.Errorf("the file holds %.20q, among %v", text, entries)
	}
}
