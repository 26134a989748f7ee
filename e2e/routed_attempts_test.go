package e2e

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"shardload/internal/redistest"
)

// A fedReducer is a reducer whose input the test gives bit by bit.
type fedReducer struct {
	*process
	stdin io.WriteCloser
}

func startFedReducer(t *testing.T, env []string, flags ...string) fedReducer {
	t.Helper()
	cmd := command("reducer", flags...)
	cmd.Env = append(cmd.Env, env...)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	return fedReducer{start(t, cmd), stdin}
}

// feed ignores a reducer that has failed, since its status tells.
func (r fedReducer) feed(text string) fedReducer {
	io.WriteString(r.stdin, text)
	return r
}

func (r fedReducer) end() result {
	r.stdin.Close()
	return r.wait()
}

func attemptEnv(number int) []string {
	return []string{fmt.Sprint("mapreduce_task_attempt_id=attempt_17_0001_r_000000_", number), "mapreduce_task_partition=0", "mapreduce_job_reduces=1"}
}

// numberedSets gives grouped rows of sets with four members each, and those sets.
func numberedSets(keys int) (rows []string, want redistest.Data) {
	want = redistest.Data{}
	for i := range keys {
		key := fmt.Sprintf("set:%05d", i)
		want[key] = redistest.Value{Type: "set", Set: []string{"a", "b", "c", "d"}}
		for _, member := range want[key].Set {
			rows = append(rows, key+"\t"+member+"\n")
		}
	}
	return rows, want
}

// wantSets compares all keys but the record of the attempts, which must expire.
func wantSets(t *testing.T, want, got redistest.Data) {
	t.Helper()
	const record = "shardload:attempts:1:attempt_17_0001_r_000000"
	if got[record].TTL > 0 {
		delete(got, record)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%.3000s", diff)
	}
}

func awaitReply(t *testing.T, server *redistest.Server, least int64, command ...any) {
	t.Helper()
	redistest.Eventually(t, func() error {
		if got := server.Do(command...).(int64); got < least {
			return fmt.Errorf("%v is %d, want at least %d", command, got, least)
		}
		return nil
	})
}

func TestRoutedLinesCutAtAnyByteFail(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	flags := []string{"--redis", server.Addr, "--type", "list", "--partitions", "1", "--part", "0/1"}
	whole := strings.Join(routedOf(t, "a\t1\nb\t1\na\t2\nb\t2\n", flags...), "")
	for size := range len(whole) {
		run(t, whole[:size], "reducer", flags...).wantStatus(t, 3)
	}
	for key, v := range redistest.Snapshot(t, server) {
		if !slices.Equal(v.List, []string{"1", "2"}) {
			t.Errorf("key %q holds %q", key, v.List)
		}
	}
	run(t, whole, "reducer", flags...).wantStatus(t, 0)
}

func TestRoutedAttemptsThatAreKilledOrCutOffDoNoHarm(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	flags := []string{"--redis", server.Addr, "--type", "set", "--partitions", "1"}
	rows, want := numberedSets(8000)
	slices.SortStableFunc(rows, func(a, b string) int { return strings.Compare(a[9:], b[9:]) }) // a line for each row
	lines := routedOf(t, strings.Join(rows, ""), flags...)
	most := strings.Join(lines[:1+4*7000+2], "")

	killed := startFedReducer(t, nil, flags...).feed(most)
	awaitReply(t, server, 1, "DBSIZE")
	killed.signal(os.Kill)
	killed.wait()
	stopped := startFedReducer(t, nil, flags...).feed(most)
	stopped.signal(syscall.SIGTERM)
	stopped.wait().wantStatus(t, 1)

	twin := startFedReducer(t, nil, flags...).feed(most)
	run(t, strings.Join(lines, ""), "reducer", flags...).wantStatus(t, 0)
	twin.end().wantStatus(t, 3)
	wantSets(t, want, redistest.Snapshot(t, server))
}

func TestRoutedLinesSurviveAReshard(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 2, 0)
	flags := []string{"--redis", cluster.Addr, "--type", "set", "--partitions", "1"}
	rows, want := numberedSets(12000)
	lines := routedOf(t, strings.Join(rows, ""), flags...)
	reducer := startFedReducer(t, nil, flags...).feed(strings.Join(lines[:4000], ""))
	awaitReply(t, cluster.Masters[0], 1, "DBSIZE")
	for slot := 7000; slot < 7020; slot++ {
		cluster.MoveSlot(slot, cluster.Masters[1])
	}
	if r := reducer.feed(strings.Join(lines[4000:], "")).end().wantStatus(t, 0); strings.Contains(r.stdout, `"resent":0,`) {
		t.Errorf("no write met a slot that had moved: %s", r.stdout)
	}
	wantSets(t, want, cluster.Snapshot())
}

func TestAPlainTwinThatIsCutOffLeavesTheWinnersValue(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0)
	flags := []string{"--redis", cluster.Addr, "--type", "set"}
	rows, want := numberedSets(50)
	whole, cut := strings.Join(rows, ""), strings.Join(rows[:4*30+2], "")
	win := func() { startFedReducer(t, attemptEnv(0), flags...).feed(whole).end().wantStatus(t, 0) }
	lose := func(twin fedReducer) {
		if r := twin.end().wantStatus(t, 3); !strings.Contains(r.stderr, `this attempt was cut off, so it leaves key "set:00030" alone`) {
			t.Errorf("stderr: %s", r.stderr)
		}
	}
	for name, race := range map[string]func(){
		"ends first":   func() { startFedReducer(t, attemptEnv(1), flags...).feed(cut).end().wantStatus(t, 0); win() },
		"ends later":   func() { twin := startFedReducer(t, attemptEnv(1), flags...).feed(cut); win(); lose(twin) },
		"starts later": func() { win(); lose(startFedReducer(t, attemptEnv(1), flags...).feed(cut)) },
		"is whole":     func() { win(); startFedReducer(t, attemptEnv(1), flags...).feed(whole).end().wantStatus(t, 0) },
	} {
		t.Log("the twin", name)
		for _, master := range cluster.Masters {
			master.Do("FLUSHALL")
		}
		race()
		wantSets(t, want, cluster.Snapshot())
	}
}

// The twin has looked and found nobody further, and is held up just before its EXEC.
func TestAPlainTwinsLastWriteIsWatched(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	link := redistest.NewLink(t, server.Addr)
	link.Delay(300 * time.Millisecond)
	rows, want := numberedSets(2)
	twin := startFedReducer(t, attemptEnv(1), "--redis", link.Addr, "--type", "set").feed(strings.Join(rows[:6], ""))
	twin.stdin.Close()
	redistest.Eventually(t, func() error {
		if calls := server.Info("cmdstat_hgetall"); calls == "" || strings.HasPrefix(calls, "calls=1,") {
			return fmt.Errorf("the twin has not looked twice: %s", calls)
		}
		return nil
	})
	twin.signal(syscall.SIGSTOP)
	startFedReducer(t, attemptEnv(0), "--redis", server.Addr, "--type", "set").feed(strings.Join(rows, "")).end().wantStatus(t, 0)
	link.Delay(0)
	twin.signal(syscall.SIGCONT)
	t.Log(twin.wait().stderr)
	wantSets(t, want, redistest.Snapshot(t, server))
}

func TestAHadoopReducerBeatsAndThenGivesUp(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	env := append(attemptEnv(0), "mapreduce_task_timeout=400")
	r := startFedReducer(t, env, "--redis", server.Addr, "--retry-for", "4s").feed("a\t1\n").wait().wantStatus(t, 1)
	if !strings.Contains(r.stderr, "reporter:status:") || !strings.Contains(r.stderr, "nothing was read or confirmed for 4.4s") {
		t.Errorf("stderr: %s", r.stderr)
	}
}
