// Package e2e tests the built binaries against real servers.
package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Without this, a binary built with -race sleeps for a second before it exits.
const raceOptions = "GORACE=atexit_sleep_ms=0"

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "shardload-e2e-"); err == nil {
		defer os.RemoveAll(binDir)
		err = buildBinaries()
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func buildBinaries() error {
	args := []string{"build", "-buildvcs=false", "-o", binDir + "/"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	for _, name := range []string{"partitioner", "reducer", "loader"} {
		if _, err := os.Stat("../" + name); err != nil {
			continue
		}
		if output, err := exec.Command("go", append(args, "../"+name)...).CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", name, err, output)
		}
	}
	return nil
}

// dependOnSources stats the binaries' sources, because go test reuses a cached
// result until a file that a test touched has changed.
var dependOnSources = sync.OnceFunc(func() {
	for _, dir := range []string{"partitioner", "reducer", "loader", "reader", "internal", "go.mod"} {
		_ = filepath.Walk("../"+dir, func(string, fs.FileInfo, error) error { return nil })
	}
})

// binaryPath is the path of partitioner, reducer or loader.
func binaryPath(name string) string {
	dependOnSources()
	return filepath.Join(binDir, name)
}

// A result is how a binary ended. The status is -1 if a signal killed it.
type result struct {
	status         int
	stdout, stderr string
}

// run runs a binary to its end.
func run(t testing.TB, stdin, name string, args ...string) result {
	t.Helper()
	cmd := command(name, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return start(t, cmd).wait()
}

// wantStatus ends the test unless the binary exited with status.
func (r result) wantStatus(t testing.TB, status int) result {
	t.Helper()
	if r.status != status {
		t.Fatalf("exit status %d, want %d\nstdout: %.2000s\nstderr: %.4000s", r.status, status, r.stdout, r.stderr)
	}
	return r
}

// command prepares a binary for start. The caller may set Stdin and Dir, and
// append to Env, which has none of the developer's SHARDLOAD_ variables.
func command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(binaryPath(name), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SHARDLOAD_") })
	cmd.Env = append(cmd.Env, raceOptions)
	return cmd
}

// A process is a started binary. Its output can be read while it runs.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr liveOutput
	exited         chan struct{}
	err            error
}

// start runs cmd in the background, until the end of the test at most.
// To feed it bit by bit, call cmd.StdinPipe first.
func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	cmd.Stderr = &p.stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() { cmd.Process.Kill() })
	return p
}

func (p *process) signal(sig os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		p.t.Fatalf("sending %v: %v\nstderr: %s", sig, err, &p.stderr)
	}
}

func (p *process) wait() result {
	p.t.Helper()
	<-p.exited
	if _, exited := errors.AsType[*exec.ExitError](p.err); p.err != nil && !exited {
		p.t.Fatal(p.err)
	}
	r := result{p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
	if err := crashed(r.stderr); err != nil {
		p.t.Fatal(err)
	}
	return r
}

// crashed finds what an exit status can hide: a panic exits 2, as wrong usage
// does, and a race changes only a status of 0.
func crashed(stderr string) error {
	if strings.Contains(stderr, "WARNING: DATA RACE") || strings.Contains(stderr, "\ngoroutine ") {
		return fmt.Errorf("the binary crashed or raced:\n%s", stderr)
	}
	return nil
}

type liveOutput struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *liveOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *liveOutput) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
