package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
	"shardload/internal/resp"
)

// An endpoint is a running "loader serve".
type endpoint struct {
	*process
	addr, metrics string
}

var servingAt = regexp.MustCompile(`metrics are at http://(\S+)/metrics\n.*listening on (\S+)\n`)

func (d onDataset) serve(flags ...string) (e endpoint) {
	d.t.Helper()
	e.process = d.start("loader", append([]string{"serve", "--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0"}, flags...)...)
	redistest.Eventually(d.t, func() error {
		if found := servingAt.FindStringSubmatch(e.stderr.String()); found != nil {
			e.metrics, e.addr = found[1], found[2]
			return nil
		}
		select {
		case <-e.exited:
			d.t.Fatalf("serve has ended: %s", &e.stderr)
		default:
		}
		return fmt.Errorf("serve is not listening: %s", &e.stderr)
	})
	d.t.Cleanup(func() {
		if err := crashed(e.stderr.String()); err != nil {
			d.t.Error(err)
		} else if d.t.Failed() {
			d.t.Logf("serve said:\n%s", &e.stderr)
		}
	})
	return e
}

func clientOf(t *testing.T, options redis.Options) *redis.Client {
	client := redis.NewClient(&options)
	t.Cleanup(func() { client.Close() })
	return client
}

func dialRaw(t *testing.T, addr string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	conn.SetDeadline(time.Now().Add(2 * time.Minute))
	t.Cleanup(func() { conn.Close() })
	return conn
}

// rawReplies pipelines the commands, and returns the bytes of each reply.
func rawReplies(t *testing.T, addr string, commands []string, pipelined bool) []string {
	t.Helper()
	const fence = "$5\r\nfence\r\n"
	var request []byte
	for i, command := range commands {
		if request = resp.AppendCommand(request, strings.Split(command, " ")...); !pipelined || i == 0 || i == len(commands)-1 {
			request = resp.AppendCommand(request, "ECHO", "fence")
		}
	}
	conn := dialRaw(t, addr)
	conn.Write(resp.AppendCommand(request, "QUIT"))
	all, err := io.ReadAll(conn)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(string(all), fence)
}

// A servedCase is a load, and the plain commands that give a server the same data.
type servedCase struct {
	name, flags, rows string
	commands          []string
}

// Entries are in order, and the set has numbers, so that every server lists them alike.
var servedCases = []servedCase{
	{"hash", "--type hash", "k1\ta\t1\nk1\tb\t\nk2\ta\té\n", []string{"HSET k1 a 1 b ", "HSET k2 a é"}},
	{"set", "--type set", "k1\t1\nk1\t22\nk2\t3\n", []string{"SADD k1 1 22", "SADD k2 3"}},
	{"zset", "--type zset", "k1\t-3\tz\nk1\t0.5\ta\nk1\t2\tb\nk2\t1024.25\tWITHSCORES\n", []string{"ZADD k1 -3 z 0.5 a 2 b", "ZADD k2 1024.25 WITHSCORES"}},
	{"list", "--type list", "k1\tb\nk1\ta\nk1\tb\nk2\t7\n", []string{"RPUSH k1 b a b", "RPUSH k2 7"}},
	{"string", "--layout keys", servedStrings, servedSets},
	{"packed", "--layout packed --expect-keys 1000", servedStrings, servedSets},
	{"zstd", "--compress zstd", servedStrings, servedSets},
	{"packed-snappy", "--layout packed --compress snappy", servedStrings, servedSets},
}

const servedStrings = "k1\té\x00$-1\nk2\t007\nk3\t\n"

var servedSets = []string{"SET k1 é\x00$-1", "SET k2 007", "SET k3 "}

func servedReads() (commands []string) {
	for _, key := range []string{"k1", "k2", "k3", "absent", ""} {
		for form := range strings.SplitSeq("GET K,get K,MGET K,MGET k2 K none k1 K,EXISTS K,EXISTS K k1 none K,TTL K,PTTL K,TYPE K,"+
			"HGET K a,HGET K c,HMGET K b c a,HMGET K c,HGETALL K,HLEN K,HEXISTS K a,HKEYS K,HVALS K,SMEMBERS K,SISMEMBER K 22,SISMEMBER K 5,"+
			"SCARD K,LRANGE K 0 -1,LRANGE K 1 1,LRANGE K x 1,LLEN K,LINDEX K -1,ZRANGE K 0 -1,ZRANGE K 0 -1 WITHSCORES,ZRANGE K 0 -1 nonsense,"+
			"ZRANGE K (0 +inf BYSCORE LIMIT 0 1 withscores,ZREVRANGE K 0 1,ZREVRANGE K 0 1 WITHSCORES,ZRANGEBYSCORE K -inf 1,"+
			"ZRANGEBYSCORE K -inf +inf WITHSCORES LIMIT 1 2,ZREVRANGEBYSCORE K +inf 0 WITHSCORES,ZSCORE K a,ZSCORE K z,ZSCORE K c,"+
			"ZCOUNT K 0 2,ZCOUNT K a b,ZCARD K,HSCAN K 0,HSCAN K 0 MATCH a*,HSCAN K x,SSCAN K 0 COUNT 100,ZSCAN K 0", ",") {
			commands = append(commands, strings.ReplaceAll(form+" ", " K ", " "+key+" "))
			commands[len(commands)-1] = strings.TrimSuffix(commands[len(commands)-1], " ")
		}
	}
	return commands
}

// eachServedCase publishes each case in turn under one endpoint, beside a plain server with the same data.
func eachServedCase(t *testing.T, cases []servedCase, compare func(c servedCase, served, plain string)) {
	shards, plain := startSeveral(t, 2), redistest.Start(t)
	d := datasetOn(t, "--shards", shardsFileOf(t, `scheme = "xxhash"`, redistest.Addrs(shards)...))
	var e endpoint
	for i, c := range cases {
		d.loader(0, append(strings.Fields("load --allow-shrink --dataset-version "+c.name+" "+c.flags), d.file(c.rows))...)
		plain.Do("FLUSHALL")
		rawReplies(t, plain.Addr, c.commands, false)
		if i == 0 {
			e = d.serve()
		}
		e.awaitMetric(t, `version_info{version="`+c.name+`"} 1`)
		compare(c, e.addr, plain.Addr)
	}
}

func TestCompatServeRepliesAsAServerWould(t *testing.T) {
	t.Parallel()
	others := []string{"PING", "PING a", "PING a b", "ECHO", "GET", "GET a b", "HMGET k1", "ZRANGE k1 0", "SELECT 0",
		"CLIENT GETNAME", "CLIENT SETNAME me", "CLIENT GETNAME", "HELLO 4", "EXEC", "DISCARD", "AUTH default any"}
	transactions := []string{"MULTI", "GET k1", "PING", "MGET k2 none", "HGETALL k1", "ZSCORE k1 a", "EXEC", "MULTI", "EXEC",
		"MULTI", "GET k1", "DISCARD", "MULTI", "GET", "GET k1", "EXEC"}
	eachServedCase(t, servedCases, func(c servedCase, served, plain string) {
		for _, hello := range []string{"HELLO 2", "HELLO 3"} {
			same := func(commands []string, pipelined bool) {
				commands = append([]string{hello}, commands...)
				got, want := rawReplies(t, served, commands, pipelined), rawReplies(t, plain, commands, pipelined)
				if len(got) != len(want) || got[0][0] != want[0][0] {
					t.Fatalf("%s, %s: got %q, want %q", c.name, hello, got, want)
				}
				for i := 1; i < len(want); i++ {
					if got[i] != want[i] {
						t.Errorf("%s, %s, %q: got %.300q, want %.300q", c.name, hello, commands[i], got[i], want[i])
					}
				}
			}
			same(append(servedReads(), others...), false)
			same(append(servedReads(), transactions...), true)
		}
		compareGoRedis(t, c, served, plain)
		compareOutput(t, c, served, plain, func(host, port string) *exec.Cmd {
			cli := exec.Command(redistest.CLIPath(t), "-h", host, "-p", port, "--no-raw")
			cli.Stdin = strings.NewReader(strings.Join(servedReads()[:100], "\n"))
			return cli
		})
	})
}

func compareGoRedis(t *testing.T, c servedCase, served, plain string) {
	var results [2][]string
	for side, addr := range []string{served, plain} {
		client, ctx := clientOf(t, redis.Options{Addr: addr}), t.Context()
		for _, key := range []string{"k1", "absent"} {
			for _, cmd := range []redis.Cmder{client.Get(ctx, key), client.MGet(ctx, key, "k2"), client.TTL(ctx, key), client.HGetAll(ctx, key),
				client.HMGet(ctx, key, "a", "c"), client.SMembers(ctx, key), client.LRange(ctx, key, 0, -1),
				client.ZRevRangeWithScores(ctx, key, 0, -1), client.ZScore(ctx, key, "a"), client.ZScan(ctx, key, 0, "", 0)} {
				results[side] = append(results[side], cmd.String())
			}
		}
	}
	if !slices.Equal(results[0], results[1]) {
		t.Errorf("%s: go-redis got %q, want %q", c.name, results[0], results[1])
	}
}

// compareOutput runs a client program on both addresses.
func compareOutput(t *testing.T, c servedCase, served, plain string, client func(host, port string) *exec.Cmd) {
	var outputs [2][]byte
	for side, addr := range []string{served, plain} {
		host, port, _ := net.SplitHostPort(addr)
		var stderr bytes.Buffer
		cmd := client(host, port)
		cmd.Stderr = &stderr
		var err error
		if outputs[side], err = cmd.Output(); err != nil || len(outputs[side]) == 0 {
			t.Fatalf("%s: %v: %v\n%s", c.name, cmd, err, &stderr)
		}
	}
	if !bytes.Equal(outputs[0], outputs[1]) {
		t.Errorf("%s: got\n%s\nwant\n%s", c.name, outputs[0], outputs[1])
	}
}

func TestServeGivesTheTTLOfBothLayouts(t *testing.T) {
	t.Parallel()
	for _, layout := range []string{"keys", "packed"} {
		d := datasetOn(t, "--redis", redistest.Start(t).Addr)
		d.loader(0, "load", "--layout", layout, "--ttl", "1h", d.file("k1\tv\n"))
		client := clientOf(t, redis.Options{Addr: d.serve().addr})
		if there, absent := client.TTL(t.Context(), "k1").Val(), client.TTL(t.Context(), "k2").Val(); there < time.Minute || there > 2*time.Hour || absent != -2 {
			t.Errorf("%s: TTLs are %v and %v, want about an hour and -2", layout, there, absent)
		}
	}
}
