package job

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"shardload/internal/fault"
	"shardload/internal/redistest"
	"shardload/internal/value"
)

func parseTarget(t *testing.T, line string) (flags TargetFlags) {
	t.Helper()
	if _, err := kong.Must(&flags, kong.WithHyphenPrefixedParameters(true)).Parse(strings.Fields(line)); err != nil {
		t.Fatal(err)
	}
	return flags
}

func TestTargetFlagsReachTheFleet(t *testing.T) {
	certs := redistest.NewCerts(t)
	server := redistest.Start(t, certs.Config("tls-auth-clients yes")...)
	flags := parseTarget(t, "--redis "+server.TLSAddr+" --tls-ca "+certs.CA+" --tls-cert "+certs.ClientCert+
		" --tls-key "+certs.ClientKey+" --tls-server-name "+redistest.CertName+`
		--hash-max-listpack-entries 0 --hash-max-listpack-value 2 --set-max-listpack-entries 3 --set-max-listpack-value 4
		--set-max-intset-entries 5 --zset-max-listpack-entries 6 --zset-max-listpack-value 7 --list-max-listpack-size -3`)
	target, err := flags.Open(t.Context())
	if err != nil || !flags.Given() {
		t.Fatalf("Given is %v, and Open says %v", flags.Given(), err)
	}
	defer func() { _ = target.Close() }()
	conn, err := target.Dial(t.Context(), server.TLSAddr)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	want := value.Limits{HashValue: 2, SetEntries: 3, SetValue: 4, IntSetEntries: 5, ZSetEntries: 6, ZSetValue: 7, ListSize: -3}
	if got, err := target.Settings(t.Context(), conn); err != nil || got.Limits != want {
		t.Errorf("got %+v, %v", got.Limits, err)
	}
}

func TestTargetUsageErrors(t *testing.T) {
	for line, want := range map[string]string{
		"":                             "no target: give --redis HOST:PORT or --shards FILE",
		"--zset-max-listpack-value -1": "a limit on entries or bytes is -1: only --list-max-listpack-size may be negative",
	} {
		flags := parseTarget(t, line)
		if _, err := flags.Open(t.Context()); flags.Given() || fault.Status(err) != fault.StatusUsage || err.Error() != want {
			t.Errorf("%q: got %v, want %s", line, err, want)
		}
	}
}
