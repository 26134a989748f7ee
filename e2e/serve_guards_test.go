package e2e

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
	"shardload/internal/resp"
)

func (e endpoint) page(path string) (status int, body string) {
	response, err := http.Get("http://" + e.metrics + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (e endpoint) awaitMetric(t *testing.T, samples ...string) {
	t.Helper()
	for _, sample := range samples {
		redistest.Eventually(t, func() error {
			if _, body := e.page("/metrics"); !strings.Contains(body, "\nshardload_serve_"+sample+"\n") {
				return fmt.Errorf("no %s in\n%s", sample, body)
			}
			return nil
		})
	}
}

func smallDataset(t *testing.T, rows string) (onDataset, *redistest.Server) {
	server := redistest.Start(t)
	d := datasetOn(t, "--redis", server.Addr)
	d.loader(0, "load", d.file(rows))
	return d, server
}

// wantHangUp sends bytes, and expects these replies and then the end of the connection.
func wantHangUp(t *testing.T, addr, request, want string) {
	t.Helper()
	conn := dialRaw(t, addr)
	io.WriteString(conn, request)
	if got, err := io.ReadAll(conn); string(got) != want || err != nil {
		t.Errorf("%q got %q, %v; want %q", request, got, err, want)
	}
}

func TestServeRefusesWritesAndBadRequests(t *testing.T) {
	t.Parallel()
	d, server := smallDataset(t, "k\tv\n")
	e, before := d.serve("--max-request", "1KiB", "--max-clients", "2"), server.Do("DEBUG", "DIGEST")
	const tooLarge = "-ERR Protocol error: the request is too large (see --max-request)\r\n"
	for request, want := range map[string]string{
		"SET k x\r\n\r\nKEYS *\nSELECT 1\nGET k\nQUIT\n": "-READONLY You can't write against a read only replica.\r\n" +
			"-ERR unknown command 'KEYS': this endpoint only reads the keys of a dataset\r\n-ERR DB index is out of range\r\n$1\r\nv\r\n+OK\r\n",
		"*1\r\n$4\r\na\r\nb\r\nQUIT\n":        "-ERR unknown command 'a  b': this endpoint only reads the keys of a dataset\r\n+OK\r\n",
		"GET k\n*2\r\n$3\r\nGET\r\n$2000\r\n": "$1\r\nv\r\n" + tooLarge,
		"*99999999\r\n":                       tooLarge,
		"*x\r\n":                              "-ERR Protocol error: invalid multibulk length\r\n",
		"*1\r\n$-1\r\n":                       "-ERR Protocol error: invalid bulk length\r\n",
	} {
		wantHangUp(t, e.addr, request, want)
	}
	dialRaw(t, e.addr)
	dialRaw(t, e.addr)
	e.awaitMetric(t, "clients 2")
	wantHangUp(t, e.addr, "", "-ERR max number of clients reached\r\n")
	e.awaitMetric(t, `connections_total{result="rejected"} 1`, `commands_total{command="get"} 2`, `read_seconds_bucket{le="+Inf"} 2`, "errors_total 8")
	if after := server.Do("DEBUG", "DIGEST"); after != before {
		t.Error("the data has changed")
	}
}

func TestServeWithPasswordAndTLS(t *testing.T) {
	t.Parallel()
	d, _ := smallDataset(t, "k\tv\n")
	password, certs := d.file("s3cret\n"), redistest.NewCerts(t)
	wantHangUp(t, d.serve("--listen-password-file", password).addr, "GET k\nMULTI\nAUTH no\nHELLO 3 AUTH other s3cret\nAUTH s3cret\nGET k\nQUIT\n",
		strings.Repeat("-NOAUTH Authentication required.\r\n", 2)+strings.Repeat("-WRONGPASS invalid username-password pair or user is disabled.\r\n", 2)+
			"+OK\r\n$1\r\nv\r\n+OK\r\n")

	e := d.serve("--listen-password-file", password, "--listen-tls-cert", certs.ServerCert, "--listen-tls-key", certs.ServerKey)
	authority, _ := os.ReadFile(certs.CA)
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(authority)
	for _, options := range []redis.Options{{Password: "s3cret", TLSConfig: config}, {TLSConfig: config}, {Password: "s3cret"}} {
		options.Addr, options.MaxRetries = e.addr, -1
		got, err := clientOf(t, options).Get(t.Context(), "k").Result()
		if allowed := options.Password != "" && options.TLSConfig != nil; allowed != (got == "v") {
			t.Errorf("with password %q and TLS %t: got %q, %v", options.Password, options.TLSConfig != nil, got, err)
		}
	}
}

// The pipeline is far more than the sockets hold, in both directions.
func TestServeBesideAClientThatDoesNotRead(t *testing.T) {
	t.Parallel()
	const bigReads, longReads = 300, 400
	big, long := strings.Repeat("x", 200_000), strings.Repeat("k", 60_000)
	d, server := smallDataset(t, "k\tv\nbig\t"+big+"\n")
	e := d.serve()
	deaf := dialRaw(t, e.addr)
	request := strings.Repeat("GET big\n", bigReads) + strings.Repeat(string(resp.AppendCommand(nil, "GET", long)), longReads)
	if _, err := io.WriteString(deaf, request); err != nil {
		t.Fatal(err)
	}
	wantHangUp(t, e.addr, "GET k\nQUIT\n", "$1\r\nv\r\n+OK\r\n")
	if misses := server.InfoNumber("keyspace_misses"); misses >= longReads {
		t.Errorf("%v misses: serve went on reading for a client that takes no replies", misses)
	}
	replies := bufio.NewReader(deaf)
	for i := range bigReads + longReads {
		want := "$-1\r\n"
		if i < bigReads {
			want = string(resp.AppendBulk(nil, big))
		}
		got := make([]byte, len(want))
		if _, err := io.ReadFull(replies, got); string(got) != want {
			t.Fatalf("reply %d is %.40q, %v", i, got, err)
		}
	}
}

func TestServeStopsAfterTheReadsInFlight(t *testing.T) {
	t.Parallel()
	d, server := smallDataset(t, "k\tv\n")
	e := d.serve("--read-timeout", "1m")
	idle, busy := dialRaw(t, e.addr), dialRaw(t, e.addr)
	server.Pause()
	io.WriteString(busy, "GET k\n")
	e.awaitHealth(t, http.StatusServiceUnavailable, "cannot be read")
	e.signal(syscall.SIGTERM)
	e.awaitHealth(t, http.StatusServiceUnavailable, "stopping")
	if rest, err := io.ReadAll(idle); len(rest) > 0 || err != nil {
		t.Errorf("the idle client got %q, %v", rest, err)
	}
	server.Resume()
	if got, err := io.ReadAll(busy); string(got) != "$1\r\nv\r\n" || err != nil {
		t.Errorf("the busy client got %q, %v", got, err)
	}
	e.wait().wantStatus(t, 0)
}

func (e endpoint) awaitHealth(t *testing.T, want int, words string) {
	t.Helper()
	redistest.Eventually(t, func() error {
		if status, body := e.page("/healthz"); status != want || !strings.Contains(body, words) {
			return fmt.Errorf("/healthz is %d %q, want %d %q", status, body, want, words)
		}
		return nil
	})
}

func TestServeBehindTheHAProxyExample(t *testing.T) {
	t.Parallel()
	d, _ := smallDataset(t, "k\tv\n")
	front := fmt.Sprint("127.0.0.1:", redistest.FreePort(t))
	first, second, spare := d.serve(), d.serve(), d.serve()
	example, err := os.ReadFile("../scripts/haproxy.cfg")
	if err != nil {
		t.Fatal(err)
	}
	portOf := func(addr string) string { return strings.TrimPrefix(addr, "127.0.0.1:") }
	config := strings.NewReplacer("6380", portOf(front), "6381", portOf(first.addr), "6382", portOf(second.addr), "6383", portOf(spare.addr),
		"9381", portOf(first.metrics), "9382", portOf(second.metrics), "9383", portOf(spare.metrics), "maxconn 4000", "maxconn 100",
		"inter 500ms", "inter 3s").Replace(string(example))
	haproxy := start(t, exec.Command(redistest.ToolPath(t, "haproxy"), "-db", "-f", d.file(config)))
	read := func() error { // on a new connection
		got, err := clientOf(t, redis.Options{Addr: front, MaxRetries: -1}).Get(t.Context(), "k").Result()
		if got != "v" {
			return fmt.Errorf("got %q, %v; HAProxy said: %s", got, err, &haproxy.stderr)
		}
		return nil
	}
	redistest.Eventually(t, read)
	for range 3 {
		if err := read(); err != nil {
			t.Fatal(err)
		}
	}
	first.awaitMetric(t, `commands_total{command="get"} 2`)
	second.awaitMetric(t, `commands_total{command="get"} 2`)
	first.signal(syscall.SIGKILL)
	first.wait()
	for range 3 {
		if err := read(); err != nil {
			t.Fatal(err)
		}
	}
	spare.awaitMetric(t, `commands_total{command="get"} 0`)
	second.signal(syscall.SIGTERM)
	second.wait().wantStatus(t, 0)
	redistest.Eventually(t, read)
	spare.awaitMetric(t, `commands_total{command="get"} 1`)
}
