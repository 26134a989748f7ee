package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"shardload/internal/redistest"
)

type printedPlan struct {
	Rows, Keys, Memory float64
	Reducers           int
	Skew               float64
	Shards             []struct{ Keys, Need, Replaced, Peak float64 }
	Largest            []struct{ Key string } `json:"largest_keys"`
	Notes              []string
	Commands           []struct{ Engine, Command, Unavailable string }
}

func askPlan(t *testing.T, status int, stdin string, args ...string) (p printedPlan) {
	t.Helper()
	r := run(t, stdin, "loader", append([]string{"plan", "--json"}, args...)...).wantStatus(t, status)
	if err := json.Unmarshal([]byte(r.stdout), &p); err != nil {
		t.Fatal(err)
	}
	return p
}

func saveAs(t *testing.T, path, content string) string {
	t.Helper()
	os.MkdirAll(filepath.Dir(path), 0o755)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func repeatRows(n int, row func(i int) string) string {
	var rows strings.Builder
	for i := range n {
		rows.WriteString(row(i) + "\n")
	}
	return rows.String()
}

func wantAbout(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if got < want*(1-tolerance) || got > want*(1+tolerance) {
		t.Errorf("%s is %.0f, want %.0f within %.0f%%", what, got, want, 100*tolerance)
	}
}

func wantSaid(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

// inShell runs a command in dir, with the binaries on PATH.
func inShell(t *testing.T, dir, text string, env ...string) result {
	t.Helper()
	cmd := exec.Command("sh", "-c", text)
	cmd.Dir, cmd.Env = dir, append(append(command("loader").Env, "PATH="+binDir+":"+os.Getenv("PATH")), env...)
	return start(t, cmd).wait()
}

// likeARelease is a folder that has scripts/.
func likeARelease(t *testing.T) string {
	dir := t.TempDir()
	scripts, _ := filepath.Abs("../scripts")
	if err := os.Symlink(scripts, filepath.Join(dir, "scripts")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestPlanPrintsCommandsThatRun(t *testing.T) {
	t.Parallel()
	server, dir := redistest.Start(t, "requirepass s3cret"), likeARelease(t)
	const folder, prefix = "it's a $folder", "a 'b' \"$c\"\\:"
	saveAs(t, filepath.Join(dir, folder, "part-0.csv"), "id,full name\n1,Ada\n2,Alan\n")
	saveAs(t, filepath.Join(dir, folder, "part-1.csv"), "id,full name\n2,Grace\n")
	saveAs(t, filepath.Join(dir, "redis-password"), "s3cret\n")
	for _, more := range [][]string{nil, {"--dataset", "users", "--layout", "packed", "--keep", "0"}} {
		cmd := command("loader", append([]string{"plan", "--json", "--prefix", prefix, "--key=id", "--value", "full name", folder}, more...)...)
		cmd.Dir, cmd.Env = dir, append(cmd.Env, "SHARDLOAD_REDIS=redis://:s3cret@"+server.Addr)
		r := start(t, cmd).wait().wantStatus(t, 0)
		var p printedPlan
		if err := json.Unmarshal([]byte(r.stdout), &p); err != nil || strings.Contains(r.stdout+r.stderr, "s3cret") || p.Rows != 3 || p.Keys != 2 {
			t.Fatalf("%v, or a password or a wrong count, in %s%s", err, r.stdout, r.stderr)
		}
		for _, c := range p.Commands[:2] {
			server.Do("FLUSHALL")
			inShell(t, dir, c.Command).wantStatus(t, 0)
			got := map[string]any{prefix + "1": server.Do("GET", prefix+"1"), prefix + "2": server.Do("GET", prefix+"2")}
			if more != nil {
				for key, stored := range server.Client.HGetAll(t.Context(), "users@"+fmt.Sprint(server.Do("GET", "shardload:{users}:current"))+":0").Val() {
					got[key] = stored
				}
			}
			if want := map[string]any{prefix + "1": "Ada", prefix + "2": "Grace"}; !reflect.DeepEqual(got, want) {
				t.Errorf("%s\nleft %v, want %v", c.Command, got, want)
			}
		}
		wantSaid(t, p.Commands[2].Command, "scripts/hadoop-load.sh --input 'file:///", "--format csv --columns 'id,full name' --header --partitions 1")
		wantSaid(t, p.Commands[3].Command, `prefix="a 'b' \"$c\"\\:"`, `columns="id,full name", header=True`, `password_file="redis-password"`)
	}
}

func TestCompatPlanForetellsALoad(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 2, 0)
	target := []string{"--redis", cluster.Masters[0].Addr}
	used := func() (sum float64) {
		for _, m := range cluster.Masters {
			sum += m.InfoNumber("used_memory")
		}
		return sum
	}
	file := saveAs(t, filepath.Join(t.TempDir(), "rows"), repeatRows(60000, func(i int) string {
		return fmt.Sprintf("user:%d\tfield%d\t%040d", i%10000, i/10000, i)
	})+repeatRows(300, func(i int) string { return fmt.Sprintf("whale\tf%d\tv", i) }))
	args := append(target, "--type", "hash", file)
	p, before := askPlan(t, 0, "", args...), used()
	run(t, "", "loader", append([]string{"load"}, args...)...).wantStatus(t, 0)
	wantAbout(t, "memory", p.Memory, used()-before, 0.4) // the servers' own first allocations are in it
	if p.Rows != 60300 || p.Keys != 10001 || p.Reducers != 2 || p.Largest[0].Key != "whale" || p.Skew > 1.1 {
		t.Errorf("the plan is %+v", p)
	}
	for i, shard := range askPlan(t, 0, "", args...).Shards {
		wantAbout(t, "a shard's keys", shard.Keys, float64(cluster.Masters[i].Do("DBSIZE").(int64)), 0)
		wantAbout(t, "what is replaced", shard.Replaced, shard.Need, 0.3)
	}
}

func TestPlanScalesASampleUp(t *testing.T) {
	t.Parallel()
	const rows, keys = 200000, 10000
	grouped := func(i int) string { return fmt.Sprintf("user:%06d\tm%07d", i/(rows/keys), i) }
	order := rand.New(rand.NewPCG(1, 2)).Perm(rows)
	for name, row := range map[string]func(int) string{"grouped": grouped, "scattered": func(i int) string { return grouped(order[i]) }} {
		all, dir := repeatRows(rows, row), t.TempDir()
		for i := range 20 {
			saveAs(t, filepath.Join(dir, fmt.Sprint("part-", i)), all[i*len(all)/20:][:len(all)/20])
		}
		whole := askPlan(t, 0, "", "--type", "list", dir)
		for _, p := range []printedPlan{
			askPlan(t, 0, "", "--type", "list", "--sample-size", "400kB", dir),
			askPlan(t, 0, all[:len(all)/10+3], "--type", "list", "--total-size", fmt.Sprint(len(all)), "-"),
		} {
			wantAbout(t, name+" rows", p.Rows, rows, 0.01)
			wantAbout(t, name+" keys", p.Keys, keys, 0.05)
			wantAbout(t, name+" memory", p.Memory, whole.Memory, 0.15)
		}
	}
}

// giveRoom sets maxmemory to so much above what the server uses.
func giveRoom(server *redistest.Server, bytes float64) {
	server.Do("CONFIG", "SET", "maxmemory", int64(server.InfoNumber("used_memory")+bytes))
}

func TestPlanChecksADatasetsPeak(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rows := repeatRows(4000, func(i int) string { return fmt.Sprintf("k%d\t%01000d", i, i) })
	args := []string{"--redis", server.Addr, "--dataset", "d", "-"}
	giveRoom(server, 11e6)
	wantSaid(t, fmt.Sprint(askPlan(t, 0, rows, args...).Notes), "not for the 3 copies", "--retire-previous")
	if p := askPlan(t, 0, rows, append(args, "--retire-previous")...); len(p.Notes) > 0 {
		t.Errorf("two copies fit, but the notes are %q", p.Notes)
	}
	giveRoom(server, 2e6)
	r := run(t, rows, "loader", append([]string{"plan"}, args...)...).wantStatus(t, 1)
	wantSaid(t, r.stdout+r.stderr, "would not fit on 1 master", "rows      4,000", "# Hadoop")
	askPlan(t, 0, rows, append(args, "--compress", "zstd")...)
	if keys := server.Do("DBSIZE"); keys != int64(0) {
		t.Errorf("planning left %v keys", keys)
	}
}

func TestCompatLoadRefusesOnlyWhatCannotFit(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	load := func(status int, rows string, flags ...string) string {
		t.Helper()
		return run(t, rows, "loader", append([]string{"load", "--redis", server.Addr, "-"}, flags...)...).wantStatus(t, status).stderr
	}
	refused := func(rows string, flags ...string) {
		t.Helper()
		before := server.Info("rdb_changes_since_last_save")
		if wantSaid(t, load(1, rows, flags...), "nothing was written"); server.Info("rdb_changes_since_last_save") != before {
			t.Errorf("a refused load wrote")
		}
	}
	rowsOf := func(prefix string) string {
		return repeatRows(8000, func(i int) string { return fmt.Sprintf("%s%d\t%01000d", prefix, i, i) })
	}
	giveRoom(server, 4e6)
	refused(rowsOf("a"))
	refused("whale\t" + strings.Repeat("x", 9<<20) + "\n")
	refused(rowsOf("a"), "--mode", "merge")
	wantSaid(t, load(1, rowsOf("a"), "--dataset", "d", "--expect-rows", "8000"), "nothing was written")
	load(0, repeatRows(8000, func(i int) string { return fmt.Sprintf("same\t%01000d", i) }))

	giveRoom(server, 12e6)
	load(0, rowsOf("a"))
	load(0, rowsOf("a")) // fits only because it replaces
	load(0, rowsOf("a"), "--mode", "merge")
	refused(rowsOf("b"))
	load(0, repeatRows(8000, func(i int) string { return fmt.Sprint("a", i) }), "--mode", "remove")

	server.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	giveRoom(server, 4e6)
	refused(rowsOf("c"))
	load(0, rowsOf("c"), "--allow-eviction")
}
