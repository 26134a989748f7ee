package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shardload/internal/redistest"
)

// A fedLoad is a reducer that gets its rows bit by bit. It cannot end well before finish,
// so a fault between begin and finish strikes in mid-load.
type fedLoad struct {
	*process
	plan   loadPlan
	fed    int
	pieces chan string
}

func startFed(t testing.TB, plan loadPlan, flags ...string) *fedLoad {
	t.Helper()
	cmd := command("reducer", slices.Concat(plan.flags, flags)...)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	l := &fedLoad{process: start(t, cmd), plan: plan, pieces: make(chan string, 100)}
	go func() {
		defer stdin.Close()
		for {
			select {
			case <-l.exited:
				return
			case piece := <-l.pieces:
				if piece == "" {
					return
				}
				io.WriteString(stdin, piece)
			}
		}
	}()
	// The reducer connects once it has seen what kind of lines it gets.
	l.fed = strings.IndexByte(plan.rows, '\n') + 1
	l.pieces <- plan.rows[:l.fed]
	return l
}

// beginFed starts a load with a third of its rows, and waits until each master has some.
func beginFed(t testing.TB, plan loadPlan, masters []*redistest.Server, flags ...string) *fedLoad {
	t.Helper()
	l := startFed(t, plan, flags...)
	l.feedTo(1.0 / 3)
	for _, master := range masters {
		l.await("keys on "+master.Addr, func() bool { return keysOn(master) > 1 }) // one may be the claims
	}
	return l
}

// feedTo hands over the rows up to that part of all. It does not wait until they are read.
func (l *fedLoad) feedTo(part float64) {
	if to := int(part * float64(len(l.plan.rows))); to > l.fed {
		l.pieces <- l.plan.rows[l.fed:to]
		l.fed = to
	}
}

// await ends the test if the reducer exits first.
func (l *fedLoad) await(what string, holds func() bool) {
	l.t.Helper()
	redistest.Eventually(l.t, func() error {
		if holds() {
			return nil
		}
		if !l.running() {
			l.t.Fatalf("the reducer exited before there were %s: %s", what, &l.stderr)
		}
		return fmt.Errorf("no %s", what)
	})
}

// awaitConfirmed waits until a master's first checkpoint has been answered and the next has come.
func (l *fedLoad) awaitConfirmed(master *redistest.Server) {
	l.t.Helper()
	l.await("two checkpoints", func() bool {
		// The writer also asks when it subscribes to its one channel, and the claims board to its two.
		return commandStat(master, "pubsub", "calls")-(commandStat(master, "subscribe", "calls")+1)/2 >= 2
	})
}

// loseReplies has the server apply writes whose replies never arrive, and then breaks the link.
// A writer that has just asked for a checkpoint sends no more without its reply, so it may take several tries.
func (l *fedLoad) loseReplies(link *redistest.Link, applied func() int) {
	l.t.Helper()
	step := (len(l.plan.rows) - l.fed) / 9
	flows := func() bool {
		before := applied()
		l.feedTo(float64(l.fed+step) / float64(len(l.plan.rows)))
		for range 200 {
			if time.Sleep(10 * time.Millisecond); applied() > before {
				return true
			}
		}
		return false
	}
	for range 4 {
		flows()
		link.DropReplies(true)
		struck := flows()
		link.DropReplies(false)
		if link.Reset(); struck {
			return
		}
	}
	l.t.Fatal("no write went without a reply")
}

func (l *fedLoad) running() bool {
	select {
	case <-l.exited:
		return false
	default:
		return true
	}
}

// endInput hands over all rows. A writer that is in trouble tries again only at further rows, or at their end.
func (l *fedLoad) endInput() {
	l.feedTo(1)
	l.pieces <- ""
}

func (l *fedLoad) finish() result {
	l.t.Helper()
	l.endInput()
	return l.wait()
}

type faultReceipt struct {
	Complete               bool
	Keys, Resent, Replicas int
	Unchecked              []string
}

func faultReceiptOf(t testing.TB, r result) (receipt faultReceipt) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &receipt); err != nil {
		t.Fatalf("the receipt %q: %v\nstderr: %s", r.stdout, err, r.stderr)
	}
	return receipt
}

// wantReplay ends the test unless the load succeeded, and had to send something again.
func wantReplay(t testing.TB, r result) {
	t.Helper()
	if faultReceiptOf(t, r.wantStatus(t, 0)).Resent == 0 {
		t.Fatal("nothing was sent again, so the fault did not strike")
	}
}

// wantOneFailure ends the test unless the run failed with one line that has all the words.
func wantOneFailure(t testing.TB, r result, words ...string) {
	t.Helper()
	r.wantStatus(t, 1)
	for _, word := range words {
		if !strings.Contains(r.stderr, word) || strings.Count(r.stderr, "\n") != 1 {
			t.Fatalf("stderr is %q, want one line with %q", r.stderr, word)
		}
	}
	if strings.Contains(r.stdout, `"complete":true`) {
		t.Fatalf("the receipt of a failed run is %s", r.stdout)
	}
}

func keysOn(servers ...*redistest.Server) (keys int) {
	for _, s := range servers {
		keys += int(s.Do("DBSIZE").(int64))
	}
	return keys
}

// commandStat is a figure of INFO commandstats, with subcommands added up.
func commandStat(s *redistest.Server, command, figure string) (total int) {
	for line := range strings.Lines(s.Do("INFO", "commandstats").(string)) {
		name, figures, _ := strings.Cut(strings.TrimSpace(line), ":")
		if name, _, _ = strings.Cut(name, "|"); name == "cmdstat_"+command {
			_, rest, _ := strings.Cut(","+figures, ","+figure+"=")
			number, _, _ := strings.Cut(rest, ",")
			n, _ := strconv.Atoi(number)
			total += n
		}
	}
	return total
}

// hasRefused reports whether s has given an error reply with that code.
func hasRefused(s *redistest.Server, code string) bool { return s.Info("errorstat_"+code) != "" }

// shardsFileOf names the shards s0, s1 and so on. An entry is a master, and perhaps more lines.
func shardsFileOf(t testing.TB, head string, entries ...string) string {
	t.Helper()
	text := head + "\n"
	for i, entry := range entries {
		master, more, _ := strings.Cut(entry, "\n")
		text += fmt.Sprintf("[[shard]]\nname = \"s%d\"\nmaster = %q\n%s\n", i, master, more)
	}
	path := filepath.Join(t.TempDir(), "shards.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func startSeveral(t testing.TB, n int, config ...string) (servers []*redistest.Server) {
	for range n {
		servers = append(servers, redistest.Start(t, config...))
	}
	return servers
}

// hangUpOnClients closes every connection but the test's own and the replicas'.
func hangUpOnClients(s *redistest.Server) {
	s.Do("CLIENT", "KILL", "TYPE", "normal")
	s.Do("CLIENT", "KILL", "TYPE", "pubsub")
}

func writersOn(s *redistest.Server) int {
	return int(s.Do("PUBSUB", "NUMSUB", "shardload:writers").([]any)[1].(int64))
}
