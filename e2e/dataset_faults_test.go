package e2e

import (
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"shardload/internal/redistest"
)

func (d onDataset) wantCurrent(s *redistest.Server, label string) {
	d.t.Helper()
	if got := s.Do("GET", datasetPointer); got != label {
		d.t.Fatalf("version %v is current, want %s", got, label)
	}
}

func (d onDataset) keysOf(s *redistest.Server, label string) int {
	return len(s.Do("KEYS", "d@"+label+":*").([]any))
}

func (d onDataset) awaitKeys(s *redistest.Server, label string, enough func(int) bool) {
	redistest.Eventually(d.t, func() error {
		if n := d.keysOf(s, label); !enough(n) {
			return fmt.Errorf("version %s has %d keys", label, n)
		}
		return nil
	})
}

// lateAttempt starts a reducer that has written some keys of a version, and waits for more rows.
func (d onDataset) lateAttempt(s *redistest.Server, label string) (*process, io.WriteCloser) {
	cmd := command("reducer", append([]string{"--dataset-version", label}, d.flags...)...)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		d.t.Fatal(err)
	}
	p := start(d.t, cmd)
	io.WriteString(stdin, "u0\tgood\n")
	redistest.Eventually(d.t, func() error {
		if !strings.Contains(fmt.Sprint(s.Do("HKEYS", "shardload:{d}:holds")), label+" load") {
			return fmt.Errorf("the attempt has no hold: %s", &p.stderr)
		}
		return nil
	})
	return p, stdin
}

func TestDatasetLateAttempts(t *testing.T) {
	t.Parallel()
	for name, frozen := range map[string]bool{"running": false, "frozen": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := redistest.Start(t)
			d := datasetOn(t, "--redis", s.Addr)
			d.loader(0, "begin")
			late, stdin := d.lateAttempt(s, "1")
			d.pipe(datasetRows(100, "good"), "reducer", "--dataset-version", "1")
			if frozen {
				late.signal(syscall.SIGSTOP)
			}
			d.loader(0, "publish", "--dataset-version", "1")
			io.WriteString(stdin, datasetRows(200, "late"))
			if stdin.Close(); frozen {
				late.signal(syscall.SIGCONT)
			}
			if got := late.wait().wantStatus(t, 1).stderr; !strings.Contains(got, "takes no more rows") {
				t.Errorf("the late attempt said %s", got)
			}
			if got, n := s.Do("GET", "d@1:u5"), d.keysOf(s, "1"); got != "good" || n != 100 {
				t.Errorf("the version now has %d keys, and u5 is %v", n, got)
			}
		})
	}
}

func TestDatasetRetiredUnderAFrozenAttempt(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	d := datasetOn(t, "--redis", s.Addr)
	d.loader(0, "begin")
	late, _ := d.lateAttempt(s, "1")
	if got := d.loader(1, "retire", "--dataset-version", "1").stderr; !strings.Contains(got, "in use by a running load") {
		t.Errorf("retire said %s", got)
	}
	late.signal(syscall.SIGSTOP)
	d.loader(0, "retire", "--dataset-version", "1")
	// It stands for a write that was on its way when the attempt froze.
	s.Do("SET", "d@1:stray", "late")
	late.signal(syscall.SIGKILL)
	d.loader(0, "load", d.file("a\t1\n"))
	if n := d.keysOf(s, "1"); n != 0 {
		t.Errorf("%d keys of the retired version are left", n)
	}
}

func TestDatasetCutOffAttemptBesideTheFullOne(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	d := datasetOn(t, "--redis", s.Addr, "--type", "list", "--dataset-version", "v")
	d.loader(0, "begin")
	full, stdin := d.lateAttempt(s, "v")
	d.pipe("u0\tgood\n", "reducer")
	io.WriteString(stdin, "u0\tmore\n")
	stdin.Close()
	full.wait().wantStatus(t, 0)
	if got := d.loader(1, "publish").stderr; !strings.Contains(got, "may have left part of a key") {
		t.Errorf("publish said %s", got)
	}
	d.pipe("u0\tgood\nu0\tmore\n", "reducer")
	d.loader(0, "publish")
}

func TestDatasetKilledCommandsRunAgain(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	d := datasetOn(t, "--redis", s.Addr)
	rows := d.file(datasetRows(3000, "x"))
	d.loader(0, "load", rows)

	dying := d.start("loader", "load", rows, "--max-rate", "50")
	d.awaitKeys(s, "2", func(n int) bool { return n > 0 })
	dying.signal(syscall.SIGKILL)
	d.loader(1, "publish", "--dataset-version", "2")
	d.wantCurrent(s, "1")
	d.loader(0, "load", rows)
	d.wantCurrent(s, "3")

	dying = d.start("loader", "retire", "--keep", "0", "--max-rate", "50")
	d.awaitKeys(s, "1", func(n int) bool { return n < 3000 })
	dying.signal(syscall.SIGKILL)
	d.loader(1, "rollback")
	d.loader(0, "retire")
	if all, current := d.keysOf(s, "*"), d.keysOf(s, "3"); all != 3000 || current != 3000 {
		t.Errorf("%d keys are left, %d of them of version 3; want only its 3000", all, current)
	}
}

func TestDatasetWaitsForReplicasAndLosesARace(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	replica := s.StartReplica()
	d := datasetOn(t, "--redis", s.Addr)
	d.loader(0, "load", d.file("a\t1\n"))
	for _, label := range []string{"2", "3"} {
		d.loader(0, "begin")
		d.pipe("a\t2\n", "reducer", "--dataset-version", label)
	}
	replica.Pause()
	if got := d.loader(1, "publish", "--dataset-version", "2", "--retry-for", "1s").stderr; !strings.Contains(got, "replicas have not caught up") {
		t.Errorf("publish said %s", got)
	}
	d.wantCurrent(s, "1")

	// Both have looked at the pointer before either can move it.
	racers := map[string]*process{}
	for _, label := range []string{"2", "3"} {
		racers[label] = d.start("loader", "publish", "--dataset-version", label)
		redistest.Eventually(t, func() error {
			if s.Do("HEXISTS", "shardload:{d}:holds", label+" publish") != int64(1) {
				return fmt.Errorf("version %s is not being published", label)
			}
			return nil
		})
	}
	replica.Resume()
	winner, loser := "2", "3"
	if racers[winner].wait().status != 0 {
		winner, loser = loser, winner
	}
	racers[winner].wait().wantStatus(t, 0)
	if got := racers[loser].wait().wantStatus(t, 1).stderr; !strings.Contains(got, "switched dataset d to version "+winner+" first") {
		t.Errorf("the loser said %s", got)
	}
	d.wantCurrent(replica, winner)
}

func TestCompatDatasetPeak(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	d := datasetOn(t, "--redis", s.Addr)
	rows := d.file(datasetRows(5000, strings.Repeat("v", 2000)))
	empty := s.InfoNumber("used_memory")
	d.loader(0, "load", rows)
	s.Do("CONFIG", "SET", "maxmemory", int64(empty+2.8*(s.InfoNumber("used_memory")-empty)))
	d.loader(0, "load", rows)
	if got := d.loader(1, "begin").stderr; !strings.Contains(got, "--retire-previous makes room") {
		t.Errorf("begin said %s", got)
	}
	// Where giving up the way back would not help, it is kept.
	d.loader(1, "begin", "--retire-previous", "--expect-keys", "50000")

	// A server that is full still rolls back and retires.
	limit := int64(s.InfoNumber("maxmemory"))
	s.Do("CONFIG", "SET", "maxmemory", 1)
	d.loader(0, "rollback")
	d.wantCurrent(s, "1")
	d.loader(0, "retire", "--keep", "0")
	s.Do("CONFIG", "SET", "maxmemory", limit)

	d.loader(0, "load", rows)
	if got := d.loader(0, "begin", "--retire-previous").stdout; got != "4\n" || d.keysOf(s, "1") != 0 || d.keysOf(s, "3") != 5000 {
		t.Errorf("begin printed %q, and left %d keys of version 1", got, d.keysOf(s, "1"))
	}
}
