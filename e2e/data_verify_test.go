package e2e

import (
	"fmt"
	"strings"
	"testing"

	"shardload/internal/redistest"
)

func TestVerifyFindsOneFlippedByteInAMillionKeys(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Do("DEBUG", "POPULATE", 1_000_000, "k")
	server.Do("SETBIT", "k:765432", 71, 0) // the 5 becomes a 4
	var rows strings.Builder
	for i := range 1_000_000 {
		fmt.Fprintf(&rows, "k:%d\tvalue:%d\n", i, i)
	}
	got := run(t, rows.String(), "loader", "verify", "--redis", server.Addr, "-").wantStatus(t, 1)
	want := result{1, `different "k:765432" on ` + server.Addr + `: is "value:764432", wanted "value:765432"` + "\n",
		"loader: checked 1,000,000 keys: 1 different\n"}
	if got.stdout != want.stdout || !strings.HasSuffix(got.stderr, want.stderr) { // a slow machine first shows progress
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestVerifySamplesWholeKeys(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var rows strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&rows, "k%d\t%d\n", i%2000, i)
	}
	flags := []string{"--redis", server.Addr, "--type", "list", "-"}
	run(t, rows.String(), "loader", append([]string{"load"}, flags...)...).wantStatus(t, 0)
	for sample, bounds := range map[string][2]int{"50": {50, 50}, "10%": {100, 320}, "0.1": {100, 320}} {
		got := run(t, rows.String(), "loader", append([]string{"verify", "--sample", sample}, flags...)...).wantStatus(t, 0)
		var keys int
		if fmt.Sscanf(got.stderr, "loader: checked a sample of %d keys", &keys); keys < bounds[0] || keys > bounds[1] {
			t.Errorf("--sample %s: %s", sample, got.stderr)
		}
	}
}

func TestDataToolsThroughSentinelAndTwemproxy(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	master.StartReplica()
	sentinel := redistest.StartSentinel(t, master)
	proxy := redistest.StartTwemproxy(t, []redistest.Backend{{Name: "a", Addr: master.Addr, Weight: 1}})
	const rows = "u:1\tname\tAda\n"
	viaSentinel, viaProxy := []string{"--redis", sentinel.Addr, "--sentinel", redistest.SentinelName}, []string{"--redis", proxy.Addr}
	loader := func(target []string, status int, args ...string) result {
		t.Helper()
		return run(t, rows, "loader", append(append(args, "--type", "hash"), target...)...).wantStatus(t, status)
	}
	loader(viaSentinel, 0, "load", "-")
	loader(viaSentinel, 0, "verify", "-")
	loader(viaProxy, 0, "verify", "-")
	if got := loader(viaProxy, 0, "get", "u:1").stdout + loader(viaSentinel, 0, "export", "--format", "tsv").stdout; got != "name\tAda\n"+rows {
		t.Errorf("get and export printed %q", got)
	}
	if got := loader(viaProxy, 2, "delete", "--prefix", "u:").stderr; !strings.Contains(got, "twemproxy, which cannot list keys") {
		t.Errorf("stderr: %s", got)
	}
	loader(viaSentinel, 0, "delete", "--prefix", "u:")
	loader(viaSentinel, 1, "verify", "-")
}
