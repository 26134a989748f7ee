// Package redistest starts real Redis and Valkey servers on loopback, alone or
// as a Cluster, with replicas, Sentinel or twemproxy, and breaks them on purpose.
//
// Whatever it starts is ready on return and is stopped by the T's cleanup, or
// by a watchdog if the calling process dies first. Config arguments are lines
// of redis.conf, such as "maxmemory 10mb", and override the defaults.
//
// A failure goes to T.Fatalf, so under a testing.T call these functions from
// the test's own goroutine.
package redistest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// T is the part of testing.TB that this package needs. Fatalf must not return.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// ServerEnv names the variable that holds the path of the server to test against.
const ServerEnv = "SHARDLOAD_TEST_SERVER"

// patience bounds every wait. It is long because only a failing test reaches it.
const patience = 60 * time.Second

var ctx = context.Background()

// Eventually calls check until it returns nil, and fails with its last error after a minute.
func Eventually(t T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("redistest: still after %v: %v", patience, err)
		}
		time.Sleep(pause)
	}
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("redistest: %v", err)
	}
}

// ToolsDir is the folder that scripts/install-tools.sh fills.
var ToolsDir = sync.OnceValue(func() string {
	module, _ := exec.Command("go", "env", "GOMOD").Output() // without it, the working folder will have to do
	return filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), ".tools")
})

// ServerPath is the server that Start runs: $SHARDLOAD_TEST_SERVER, else one on PATH, else one in .tools.
func ServerPath(t T) string {
	t.Helper()
	if path := os.Getenv(ServerEnv); path != "" {
		return path
	}
	installed, _ := filepath.Glob(filepath.Join(ToolsDir(), "*", "bin", "*-server"))
	candidates := []string{"redis-server", "valkey-server", filepath.Join(ToolsDir(), "redis-8.8", "bin", "redis-server")}
	return firstProgram(t, "server", append(candidates, installed...)...)
}

// CLIPath is the redis-cli that came with the server.
func CLIPath(t T) string {
	t.Helper()
	dir := filepath.Dir(ServerPath(t))
	return firstProgram(t, "redis-8.8", filepath.Join(dir, "redis-cli"), filepath.Join(dir, "valkey-cli"), "redis-cli")
}

// ToolPath finds a program such as nutcracker or haproxy, on PATH or in .tools.
func ToolPath(t T, name string) string {
	t.Helper()
	return firstProgram(t, name, name, filepath.Join(ToolsDir(), "bin", name))
}

func firstProgram(t T, tool string, candidates ...string) string {
	t.Helper()
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("redistest: %s is neither on PATH nor in .tools: run scripts/install-tools.sh %s", filepath.Base(candidates[0]), tool)
	return ""
}

func tempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "redistest-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
