package encode_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"shardload/internal/encode"
	"shardload/internal/fleet"
	"shardload/internal/redistest"
	"shardload/internal/resp"
	"shardload/internal/value"
)

// socket sends an encoder's requests and fails on any refusal.
type socket struct {
	conn     *resp.Conn
	stagings int
}

func (s *socket) Send(request *encode.Request) error {
	for part := range request.Parts() {
		if _, err := s.conn.Write(part); err != nil {
			return err
		}
	}
	for _, step := range request.Steps {
		for range step.Replies {
			if reply, err := s.conn.Replies.Read(); err != nil {
				return err
			} else if reply.Err != "" {
				return fmt.Errorf("value %d: %w", step.From, reply.Err)
			}
		}
	}
	return nil
}

func (s *socket) StagingKey([]byte) []byte {
	s.stagings++
	return fmt.Appendf(nil, "staging:%d", s.stagings)
}

// connect returns a way to the server, and all that the server can do.
func connect(t *testing.T, server *redistest.Server) (*socket, encode.Server) {
	tcp, err := net.Dial("tcp", server.Addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tcp.Close() })
	conn := resp.NewConn(tcp)
	target, err := fleet.Open(t.Context(), fleet.Options{Redis: server.Addr})
	if err != nil {
		t.Fatal(err)
	}
	defer target.Close()
	settings, err := target.Settings(t.Context(), conn)
	if err != nil {
		t.Fatal(err)
	}
	able := encode.Server{Limits: settings.Limits, MSet: true, Multi: true, Script: true, ScriptCache: true, Unlink: true, Staging: true}
	able.MSetEx = server.Client.Do(t.Context(), "MSETEX", 1, "probe", "", "XX", "PX", 1).Err() == nil
	for _, version := range encode.DumpVersions() {
		if server.Client.Do(t.Context(), "RESTORE", "probe", 1, encode.ProbeDump(version), "ABSTTL").Err() == nil {
			able.DumpVersion = max(able.DumpVersion, version)
		}
	}
	if able.DumpVersion == 0 {
		t.Fatal("the server takes none of our dumps")
	}
	return &socket{conn: conn}, able
}

// writePlainly is the reference: go-redis, one command for each entry, in input order.
func writePlainly(t *testing.T, client *redis.Client, opts encode.Options, samples []sample) {
	ctx, pipe := t.Context(), client.Pipeline()
	for _, s := range samples {
		for i, name := range s.names {
			switch opts.Type {
			case value.String:
				pipe.Do(ctx, "SET", s.key, name)
			case value.Hash:
				pipe.Do(ctx, "HSET", s.key, name, s.contents[i])
			case value.Set:
				pipe.Do(ctx, "SADD", s.key, name)
			case value.ZSet:
				pipe.Do(ctx, "ZADD", s.key, s.contents[i], name)
			case value.List:
				pipe.Do(ctx, map[bool]string{false: "RPUSH", true: "LPUSH"}[opts.PushHead], s.key, name)
			}
		}
		if s.ttl != 0 {
			pipe.Do(ctx, "PEXPIRE", s.key, s.ttl)
		}
	}
	if _, err := pipe.Exec(ctx); err != nil {
		t.Fatal(err)
	}
}

func wantSame(t *testing.T, when string, want, got *redistest.Server) {
	t.Helper()
	if want.Do("DEBUG", "DIGEST") == got.Do("DEBUG", "DIGEST") {
		return
	}
	// The digest tells -0 from 0, which the servers themselves do not keep apart in all encodings.
	wantData, gotData := redistest.Snapshot(t, want), redistest.Snapshot(t, got)
	for key, v := range wantData {
		if (v.TTL > 0) != (gotData[key].TTL > 0) {
			t.Fatalf("%s: key %q has TTL %v, want %v", when, key, gotData[key].TTL, v.TTL)
		}
	}
	if diff := cmp.Diff(wantData.WithoutTTL(), gotData.WithoutTTL()); diff != "" {
		t.Fatalf("%s (-plain +ours):\n%.3000s", when, diff)
	}
}

// wantSameOrderAndEncoding checks what a digest does not see.
func wantSameOrderAndEncoding(t *testing.T, typ value.Type, samples []sample, want, got *redistest.Server) {
	t.Helper()
	for _, s := range samples {
		if typ == value.ZSet {
			if diff := cmp.Diff(want.Do("ZRANGE", s.key, 0, -1), got.Do("ZRANGE", s.key, 0, -1)); diff != "" {
				t.Fatalf("order of %q (-plain +ours):\n%.2000s", s.key, diff)
			}
		}
		plain, ours := want.Do("OBJECT", "ENCODING", s.key), got.Do("OBJECT", "ENCODING", s.key)
		// A long value that a later row replaced leaves the plain hash unpacked, and list nodes need not end alike.
		if plain != ours && typ != value.List && typ != value.String && (typ != value.Hash || plain != "hashtable" || len(s.names) == int(got.Do("HLEN", s.key).(int64))) {
			t.Fatalf("key %q of %d entries is a %v, and a %v by plain commands", s.key, len(s.names), ours, plain)
		}
	}
}

// forceConversion adds an element too long for any compact encoding. A repeated field in a dump would abort the server here.
func forceConversion(t *testing.T, opts encode.Options, samples []sample, servers ...*redistest.Server) {
	var long []sample
	for _, s := range samples {
		long = append(long, sample{key: s.key, names: []string{strings.Repeat("x", 9000)}, contents: []string{"1"}})
	}
	for _, server := range servers {
		writePlainly(t, server.Client, opts, long)
	}
}

// A method takes abilities away from the server, to reach another way of writing.
var methods = []struct {
	name    string
	care    encode.Care
	without func(*encode.Server)
}{
	{"fastest", encode.Care{}, func(*encode.Server) {}},
	{"over old keys", encode.Care{Occupied: true}, func(*encode.Server) {}},
	{"plain dumps", encode.Care{Occupied: true}, func(s *encode.Server) { s.DumpVersion, s.LazyFree = 9, true }},
	{"no RESTORE or EVAL", encode.Care{}, func(s *encode.Server) { s.DumpVersion, s.Script, s.MSetEx = 0, false, false }},
	{"no staging", encode.Care{Single: true}, func(s *encode.Server) { s.DumpVersion, s.Staging, s.Unlink = 0, false, false }},
	{"proxy", encode.Care{}, func(s *encode.Server) { *s = encode.Server{Limits: s.Limits, MSet: true, Script: true} }},
}

// SHARDLOAD_TEST_SEED picks other values.
func TestCompatEveryMethodEqualsPlainCommands(t *testing.T) {
	seed, _ := strconv.ParseUint(os.Getenv("SHARDLOAD_TEST_SEED"), 10, 64)
	for name, limits := range map[string][]string{
		"default limits": {},
		"tight limits":   {"hash-max-ziplist-entries 4", "zset-max-ziplist-value 8", "set-max-intset-entries 129", "list-max-ziplist-size 3"},
		"wide limits": {"hash-max-ziplist-entries 3000", "hash-max-ziplist-value 20000", "zset-max-ziplist-entries 1500",
			"zset-max-ziplist-value 20000", "list-max-ziplist-size -1", "list-compress-depth 1"},
	} {
		t.Run(name, func(t *testing.T) {
			config := append([]string{"sanitize-dump-payload yes"}, limits...)
			plain, ours := redistest.Start(t, config...), redistest.Start(t, config...)
			out, able := connect(t, ours)
			for i, method := range methods {
				if len(limits) > 0 && i > 0 {
					break // only dumps depend on the limits
				}
				for _, opts := range []encode.Options{
					{Type: value.String}, {Type: value.Hash}, {Type: value.Set}, {Type: value.ZSet}, {Type: value.List}, {Type: value.List, PushHead: true},
				} {
					when := fmt.Sprintf("seed %d, %s, %s", seed, method.name, opts.Type)
					g := generator{rand.New(rand.NewPCG(seed, uint64(len(limits)<<16+i<<8)+uint64(opts.Type)))}
					samples := g.samples(opts.Type, map[bool]int{true: 200, false: 40}[i == 0])
					plain.Do("FLUSHALL")
					ours.Do("FLUSHALL")
					writePlainly(t, plain.Client, opts, samples)

					var batch value.Batch
					for _, s := range samples {
						if s.addTo(&batch, opts.Type); i > 0 {
							ours.Do("SET", s.key, "old", "EX", 1000)
						}
					}
					encoder := encode.Encoder{Options: opts, Server: able, Output: out}
					method.without(&encoder.Server)
					if err := encoder.Encode(&batch, method.care); err != nil {
						t.Fatalf("%s: %v", when, err)
					}
					wantSame(t, when, plain, ours)
					wantSameOrderAndEncoding(t, opts.Type, samples, plain, ours)
					ours.Do("DEBUG", "RELOAD")
					wantSame(t, when+", reloaded", plain, ours)
					forceConversion(t, opts, samples, plain, ours)
					wantSame(t, when+", converted", plain, ours)
					ours.Do("DEBUG", "RELOAD")
					wantSame(t, when+", converted and reloaded", plain, ours)
				}
			}
			if ours.Info("cmdstat_restore") == "" || out.stagings == 0 {
				t.Fatal("the fast paths were not taken")
			}
		})
	}
}

// The dump of a small value is, byte for byte, what the server would have built.
func TestCompatPackedValuesTakeNoMoreMemory(t *testing.T) {
	plain, ours := redistest.Start(t), redistest.Start(t)
	out, able := connect(t, ours)
	g := generator{rand.New(rand.NewPCG(1, 1))}
	s := sample{key: "h"}
	for i := range 300 {
		s.names, s.contents = append(s.names, "f"+strconv.Itoa(i)), append(s.contents, pick(g, []string{g.integer(63), pick(g, numberLike), g.bytes(64)}))
	}
	opts := encode.Options{Type: value.Hash}
	writePlainly(t, plain.Client, opts, []sample{s})
	var batch value.Batch
	s.addTo(&batch, value.Hash)
	if err := (&encode.Encoder{Options: opts, Server: able, Output: out}).Encode(&batch, encode.Care{}); err != nil {
		t.Fatal(err)
	}
	if want, got := plain.Do("DUMP", "h"), ours.Do("DUMP", "h"); want != got {
		t.Fatalf("DUMP gives\n%q\nand after plain commands\n%q", got, want)
	}
}
