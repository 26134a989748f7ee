package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"shardload/internal/redistest"
)

const datasetPointer = "shardload:{d}:current"

// onDataset runs commands on the dataset "d" of one target.
type onDataset struct {
	t     *testing.T
	flags []string
}

func datasetOn(t *testing.T, target ...string) onDataset {
	return onDataset{t, append(target, "--dataset", "d")}
}

func (d onDataset) start(name string, args ...string) *process {
	cmd := command(name, append(args, d.flags...)...)
	cmd.Env = append(cmd.Env, "SHARDLOAD_GRACE=0")
	return start(d.t, cmd)
}

func (d onDataset) loader(status int, args ...string) result {
	d.t.Helper()
	return d.start("loader", args...).wait().wantStatus(d.t, status)
}

func (d onDataset) pipe(stdin, name string, args ...string) string {
	d.t.Helper()
	return run(d.t, stdin, name, append(args, d.flags...)...).wantStatus(d.t, 0).stdout
}

func (d onDataset) file(text string) string {
	path := filepath.Join(d.t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		d.t.Fatal(err)
	}
	return path
}

// datasetRows gives the keys u0 and up the same value.
func datasetRows(keys int, value string) string {
	var rows strings.Builder
	for i := range keys {
		fmt.Fprintf(&rows, "u%d\t%s\n", i, value)
	}
	return rows.String()
}

func TestDatasetReaderSeesOneWholeVersion(t *testing.T) {
	t.Parallel()
	const keys = 2000
	master := redistest.Start(t)
	replica := master.StartReplica()
	d, ctx := datasetOn(t, "--redis", master.Addr), t.Context()
	// Each version's values are its label, and only odd versions have the key "odd".
	load := func(version int) {
		rows := datasetRows(keys, strconv.Itoa(version)) + strings.Repeat("odd\tyes\n", version%2)
		d.loader(0, "load", d.file(rows), "--grace", "1s")
	}
	announced := replica.Client.Subscribe(ctx, "shardload:d")
	defer announced.Close()
	if _, err := announced.Receive(ctx); err != nil {
		t.Fatal(err)
	}
	load(1)

	var done atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer done.Store(true)
	for _, server := range []*redistest.Server{master, replica} {
		readers.Go(func() {
			seen := map[string]bool{}
			for round := 0; !done.Load(); round++ {
				label := server.Client.Get(ctx, datasetPointer).Val()
				version, _ := strconv.Atoi(label)
				names, want := []string{"d@" + label + ":odd"}, []any{[]any{nil, "yes"}[version%2]}
				for i := round % 100; i < keys; i += 100 {
					names, want = append(names, fmt.Sprintf("d@%s:u%d", label, i)), append(want, label)
				}
				if got, err := server.Client.MGet(ctx, names...).Result(); err != nil || !slices.Equal(got, want) {
					t.Errorf("version %q on %s: got %v, %v", label, server.Addr, got, err)
					return
				}
				seen[label] = true
				time.Sleep(time.Millisecond)
			}
			if len(seen) < 5 {
				t.Errorf("the reader of %s saw only %v", server.Addr, seen)
			}
		})
	}
	want := []string{"1"}
	for version, current := 2, 1; version <= 11; version++ {
		load(version)
		if want = append(want, strconv.Itoa(version)); version%3 == 0 {
			d.loader(0, "rollback")
			want = append(want, strconv.Itoa(current))
		} else {
			current = version
		}
	}
	for _, label := range want {
		if message, err := announced.ReceiveMessage(ctx); err != nil || message.Payload != label {
			t.Fatalf("announced %v, %v; want %s", message, err, label)
		}
	}
	if got := replica.Do("DBSIZE"); got != int64(2*keys+1+2) {
		t.Errorf("%v keys are left, want versions 10 and 11, the pointer and the registry", got)
	}
}

func TestCompatDatasetOnEveryTopology(t *testing.T) {
	t.Parallel()
	sharded := func(scheme string) func(*testing.T) ([]string, []*redistest.Server) {
		return func(t *testing.T) ([]string, []*redistest.Server) {
			file := fmt.Sprintf("scheme = %q\n", scheme)
			var masters []*redistest.Server
			for i := range 3 {
				masters = append(masters, redistest.Start(t, "hash-max-ziplist-entries 128"))
				file += fmt.Sprintf("[[shard]]\nname = \"s%d\"\nmaster = %q\n", i, masters[i].Addr)
			}
			return []string{"--shards", onDataset{t: t}.file(file)}, masters
		}
	}
	for name, setup := range map[string]func(*testing.T) ([]string, []*redistest.Server){
		"mod": sharded("mod"), "ketama": sharded("ketama"),
		"cluster": func(t *testing.T) ([]string, []*redistest.Server) {
			c := redistest.StartCluster(t, 3, 0)
			return []string{"--redis", c.Addr}, c.Masters
		},
		"sentinel": func(t *testing.T) ([]string, []*redistest.Server) {
			master := redistest.Start(t)
			master.StartReplica()
			return []string{"--redis", redistest.StartSentinel(t, master).Addr, "--sentinel", redistest.SentinelName}, []*redistest.Server{master}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target, masters := setup(t)
			datasetNights(datasetOn(t, target...), masters, name == "mod")
		})
	}
}

// datasetNights loads flat keys, packed ones through a job, and packed ones directly, and rolls back.
func datasetNights(d onDataset, masters []*redistest.Server, mod bool) {
	const keys = 3000
	t := d.t
	d.loader(0, "load", d.file(datasetRows(keys, "one")))

	job := []string{"--layout", "packed", "--compress", "zstd", "--expect-keys", "3000"}
	job = append(job, "--dataset-version", strings.TrimSpace(d.loader(0, append(job, "begin")...).stdout))
	partitions := map[string][]string{}
	for line := range strings.Lines(d.pipe(datasetRows(keys, "early")+datasetRows(keys, "two"), "partitioner", append(job, "--partitions", "2")...)) {
		token, _, _ := strings.Cut(line, "\t")
		partitions[token] = append(partitions[token], line)
	}
	for _, lines := range partitions {
		d.loader(1, append(job, "publish")...)
		slices.Sort(lines)
		d.pipe(strings.Join(lines, ""), "reducer", job...)
	}
	d.loader(0, append(job, "publish", "--expect-rows", "6000")...)
	d.loader(0, "load", "--layout", "packed", d.file(datasetRows(keys, "three")))
	d.loader(0, "rollback")

	// Read by the specification alone.
	data := redistest.Snapshot(t, masters...)
	if got := data[datasetPointer].String; got != "2" {
		t.Errorf("version %q is current, want 2", got)
	}
	decoder, _ := zstd.NewReader(nil)
	defer decoder.Close()
	for label, want := range map[string]string{"2": "two", "3": "three"} {
		var record struct{ Buckets, Mod uint64 }
		if err := json.Unmarshal([]byte(data["shardload:{d}:registry"].Hash["version:"+label]), &record); err != nil {
			t.Fatal(err)
		}
		for i := range uint64(keys) {
			key := fmt.Sprint("u", i)
			bucket := xxhash.Sum64String(key) % record.Buckets
			if mod {
				bucket = xxhash.Sum64String(key)%(record.Buckets/3)*3 + i%3
			}
			stored := fmt.Sprintf("d@%s:%d", label, bucket)
			got := []byte(data[stored].Hash[key])
			if label == "2" {
				got, _ = decoder.DecodeAll(got, nil)
			}
			if string(got) != want || len(data[stored].Hash) > 128 {
				t.Fatalf("%s of %d fields has %s = %q, want %q", stored, len(data[stored].Hash), key, got, want)
			}
			if mod && i < 30 && masters[i%3].Do("EXISTS", stored) != int64(1) {
				t.Errorf("%s is not on shard %d", key, i%3)
			}
		}
	}
	for key, value := range data {
		if strings.HasPrefix(key, "d@1:") || value.TTL != 0 {
			t.Fatalf("%s is left, with TTL %v", key, value.TTL)
		}
	}
}
