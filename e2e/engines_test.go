//go:build engines

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardload/internal/redistest"
)

// A jobShape is a type and a number of reducers. Each engine meets every type and every number.
type jobShape struct {
	kind       string
	partitions int
}

func (s jobShape) String() string { return fmt.Sprintf("%s-%d", s.kind, s.partitions) }

// jobShapes pairs the types with the numbers, differently for each turn.
func jobShapes(turn int) (shapes []jobShape) {
	counts := []int{1, 3, 7, 31, 3}
	for i, kind := range []string{"string", "hash", "set", "zset", "list"} {
		shapes = append(shapes, jobShape{kind, counts[(i+turn)%len(counts)]})
	}
	return shapes
}

const engineRows, engineKeys = 900, 25 // fewer keys than 31 reducers, so some of those get none

// engineInput writes rows in random order to the files of a new folder, one of them empty. Its values have
// bytes that engines like to change. With repeats, the result depends on the order of rows and files.
func engineInput(t *testing.T, kind string, repeats bool) (folder string) {
	odd := []string{"plain", "tab\tinside", "cr\rinside", "서울 😀", "\xff\xfe\x00", `"q\ '`, " spaces "}
	random := rand.New(rand.NewPCG(1, 2))
	files := make([]strings.Builder, 4)
	for row := range engineRows {
		key, name := random.IntN(engineKeys), row
		if repeats {
			name = random.IntN(12)
		} else if kind == "string" {
			key = row
		}
		text := odd[name%len(odd)]
		columns := map[string]string{
			"hash": fmt.Sprintf("f%d\t%s%d", name, text, row),
			"set":  fmt.Sprint(text, name),
			"zset": fmt.Sprintf("%d.5\t%s%d", row, text, name),
		}[kind]
		if columns == "" {
			columns = fmt.Sprint(text, row)
		}
		fmt.Fprintf(&files[[]int{0, 2, 3}[row*3/engineRows]], "%s:%d\t%s\n", []string{"user", "é \xe9"}[key%2], key, columns)
	}
	folder = t.TempDir()
	for i := range files {
		engineFile(t, filepath.Join(folder, fmt.Sprintf("part-%05d", i)), files[i].String())
	}
	return folder
}

func engineFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func repoPath(t *testing.T, path string) string {
	t.Helper()
	absolute, err := filepath.Abs(filepath.Join("..", path))
	if err != nil {
		t.Fatal(err)
	}
	return absolute
}

// An engineTarget is a three-master Cluster that the jobs of one engine share.
type engineTarget struct{ *redistest.Cluster }

func startEngineTarget(t *testing.T) engineTarget {
	return engineTarget{redistest.StartCluster(t, 3, 0)}
}

// take returns the users' keys, and empties the servers.
func (c engineTarget) take(t *testing.T) redistest.Data {
	data := redistest.Snapshot(t, c.Masters...)
	for key := range data {
		if strings.HasPrefix(key, "shardload:") {
			delete(data, key)
		}
	}
	for _, master := range c.Masters {
		master.Do("FLUSHALL")
	}
	return data
}

type engineReceipt struct {
	Complete                    bool
	Rows, Keys, Rejected, Empty int
}

// wantAsLoader checks that the servers hold what "loader load" leaves, and returns the receipt of that.
func (c engineTarget) wantAsLoader(t *testing.T, loadArgs ...string) (receipt engineReceipt) {
	t.Helper()
	got := c.take(t)
	loaded := run(t, "", "loader", append([]string{"load", "--json", "--redis", c.Addr}, loadArgs...)...).wantStatus(t, 0)
	if err := json.Unmarshal([]byte(loaded.stdout), &receipt); err != nil || receipt.Keys == 0 {
		t.Fatalf("loader load printed %s (%v)", loaded.stdout, err)
	}
	if diff := cmp.Diff(c.take(t), got); diff != "" {
		t.Errorf("the data differs (-loader load +engine):\n%.6000s", diff)
	}
	return receipt
}

// wantCurrent checks which version of a dataset readers get, and one of its strings.
func (c engineTarget) wantCurrent(t *testing.T, dataset, version, key, value string) {
	t.Helper()
	current := c.Client.Get(t.Context(), "shardload:{"+dataset+"}:current").Val()
	got := run(t, "", "loader", "get", "--redis", c.Addr, "--dataset", dataset, key).wantStatus(t, 0).stdout
	if got = strings.TrimSuffix(got, "\n"); current != version || got != value {
		t.Errorf("version %q is current and has %s = %q, want %q and %q", current, key, got, version, value)
	}
}

// A guardedServer wants a password and a client certificate. The names of its files need quoting.
type guardedServer struct {
	*redistest.Server
	files map[string]string // by flag
}

const enginePassword = "s3cret-of-the-job"

func startGuardedServer(t *testing.T) guardedServer {
	certs := redistest.NewCerts(t)
	return guardedServer{
		redistest.Start(t, certs.Config("tls-auth-clients yes", "requirepass "+enginePassword)...),
		map[string]string{
			"password-file": engineFile(t, filepath.Join(t.TempDir(), "it's a, #password"), enginePassword+"\n"),
			"tls-ca":        certs.CA, "tls-cert": certs.ClientCert, "tls-key": certs.ClientKey,
		},
	}
}

// awkwardText breaks in a shell, in Hadoop's splitting of commands, or in its expansion of properties.
const awkwardText = `a b 'c' "d" ${user.name} $(false) \ é,;:`

func wantMention(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.4000s", part, text)
		}
	}
}
