package e2e

import (
	"strings"
	"syscall"
	"testing"

	"shardload/internal/redistest"
)

func TestHarnessRunsABinary(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := run(t, "k\tv\n", "reducer", "--redis", server.Addr).wantStatus(t, 0)
	if got := server.Do("GET", "k"); got != "v" || !strings.Contains(r.stdout, `"rows"`) {
		t.Errorf("k is %v and stdout %q, want v and a receipt", got, r.stdout)
	}
}

func TestHarnessSignalsABinary(t *testing.T) {
	t.Parallel()
	cmd := command("reducer", "--redis", redistest.Start(t).Addr)
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	p := start(t, cmd)
	p.signal(syscall.SIGKILL)
	p.wait().wantStatus(t, -1)
}
