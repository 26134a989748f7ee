package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"shardload/internal/redistest"
	"shardload/reader"
	"shardload/scripts/internal/rig"
)

// Both sides read the same stored keys, all of which exist. A peer must name the version itself.
const (
	servedKeys    = 100_000
	servedValue   = `{"ctr":0.12345,"clicks":123,"seg":"4567"}`
	servedVersion = "d@1:"
)

func init() {
	registerServe("get", target{Must: 0.8}, 100_000, 1, "GET", 1)
	registerServe("get-pipelined", target{Must: 1, Aim: 2}, 640_000, 16, "GET", 1)
	registerServe("mget-100", target{Must: 1, Aim: 2}, 25_000, 1, "MGET", 100)
	registerReader("get-1-caller", 30_000, 1, 1)
	registerReader("get-50-callers", 150_000, 50, 1)
	registerReader("mget-100", 15_000, 50, 100)
}

// A readRace times two ways to make the same reads, in turn, on the same servers.
type readRace struct {
	target
	peerName string
	requests int
	start    func(*bench) (on servers, peer, ours readRun)
}

// A readRun makes the requests, and gives their time, their 99th percentile, and what a separate client program used.
type readRun func() (took, p99, clientCPU time.Duration)

func (r readRace) measure(b *bench) result {
	on, peer, ours := r.start(b)
	var samples [2][]sample
	var p99s [2][]time.Duration
	var busy [2]float64 // near 1, the client is the limit
	for range b.runs {
		for side, run := range []readRun{peer, ours} {
			samples[side] = append(samples[side], sampleOf(b, on, func(*bench, servers) rig.Usage {
				took, p99, clientCPU := run()
				busy[side] = max(busy[side], clientCPU.Seconds()/took.Seconds())
				p99s[side] = append(p99s[side], p99)
				return rig.Usage{Seconds: took.Seconds()}
			}))
		}
	}
	figures := map[string]float64{}
	for side, name := range []string{"peer", "ours"} {
		if busy[side] > 0 {
			figures[name+"_client_cores"] = busy[side]
		}
		slices.Sort(p99s[side])
		figures[name+"_p99_ms"] = p99s[side][(b.runs-1)/2].Seconds() * 1000
		figures[name+"_k_per_s"] = float64(r.requests) / median(samples[side]).Seconds / 1000
	}
	return result{target: r.target, PeerName: r.peerName, Peer: samples[0], Ours: samples[1], Figures: figures,
		Ratio: median(samples[0]).Seconds / median(samples[1]).Seconds}
}

// servedKey is what redis-benchmark makes of key:__rand_int__.
func servedKey(i int) string { return fmt.Sprintf("key:%012d", i) }

// loadServed publishes the dataset on two new shards.
func loadServed(b *bench, scheme string) (on servers, shardsFile string) {
	on = servers{redistest.Start(b), redistest.Start(b)}
	shardsFile = shardsFileOf(b, scheme, on)
	rows := b.WriteFile(filepath.Join(b.TempDir(), "rows.tsv"), func(w io.Writer) error {
		out := bufio.NewWriter(w)
		for i := range servedKeys {
			_, _ = fmt.Fprintf(out, "%s\t%s\n", servedKey(i), servedValue)
		}
		return out.Flush()
	})
	b.Run(nil, b.binary("loader"), "load", "--shards", shardsFile, "--dataset", "d", "--dataset-version", "1", rows)
	return on, shardsFile
}

func registerServe(name string, goal target, requests, pipeline int, command string, keys int) {
	register("serve/"+name, func(b *bench) measurement {
		requests := max(int(float64(requests)*b.scale), 1000)
		return readRace{goal, "twemproxy", requests, func(b *bench) (servers, readRun, readRun) {
			on, shardsFile := loadServed(b, "modula")
			proxy := redistest.StartTwemproxy(b, []redistest.Backend{{Name: "s0", Addr: on[0].Addr}, {Name: "s1", Addr: on[1].Addr}}, "distribution: modula")
			through := func(addr, prefix string) readRun {
				args := append([]string{"-n", strconv.Itoa(requests), "-P", strconv.Itoa(pipeline), command},
					slices.Repeat([]string{prefix + "key:__rand_int__"}, keys)...)
				return func() (took, p99, clientCPU time.Duration) {
					before := on.hits()
					rate, p99, clientCPU := redisBenchmark(b, addr, args)
					if found := on.hits() - before; found < requests*keys {
						b.Fatalf("%s found %d keys of %d", addr, found, requests*keys)
					}
					return time.Duration(float64(requests) / rate * float64(time.Second)), p99, clientCPU
				}
			}
			return on, through(proxy.Addr, servedVersion), through(startServe(b, shardsFile), "")
		}}
	})
}

func (s servers) hits() (total int) {
	for _, server := range s {
		total += int(server.InfoNumber("keyspace_hits"))
	}
	return total
}

func startServe(b *bench, shardsFile string) (addr string) {
	addr = "127.0.0.1:" + strconv.Itoa(redistest.FreePort(b))
	cmd := exec.Command(b.binary("loader"), "serve", "--shards", shardsFile, "--dataset", "d", "--listen", addr)
	b.Check(cmd.Start())
	b.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	redistest.Eventually(b, func() error {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			err = conn.Close()
		}
		return err
	})
	if got, err := client.Get(context.Background(), servedKey(7)).Result(); got != servedValue {
		b.Fatalf("serve answers %q, %v", got, err)
	}
	return addr
}

// redisBenchmark has 50 clients, and fails on any error reply.
func redisBenchmark(b *bench, addr string, args []string) (perSecond float64, p99, cpu time.Duration) {
	host, port, _ := net.SplitHostPort(addr)
	program := filepath.Join(filepath.Dir(redistest.CLIPath(b)), strings.Replace(filepath.Base(redistest.CLIPath(b)), "-cli", "-benchmark", 1))
	cmd := exec.Command(program, append([]string{"-h", host, "-p", port, "--csv", "-r", strconv.Itoa(servedKeys)}, args...)...)
	output, err := cmd.Output()
	b.Check(err)
	// The last line is "test","rps","avg","min","p50","p95","p99","max", in milliseconds.
	cells := strings.Split(string(output), `","`)
	perSecond, err = strconv.ParseFloat(cells[max(len(cells)-7, 0)], 64)
	b.Check(err)
	p99, err = time.ParseDuration(cells[len(cells)-2] + "ms")
	b.Check(err)
	return perSecond, p99, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// registerReader compares reader with go-redis's Ring, which is told the version and gets many keys by a pipeline.
func registerReader(name string, requests, callers, keys int) {
	register("reader/"+name, func(b *bench) measurement {
		requests := max(int(float64(requests)*b.scale), 1000)
		return readRace{target{}, "go-redis", requests, func(b *bench) (servers, readRun, readRun) {
			ctx := context.Background()
			on, shardsFile := loadServed(b, "ring")
			ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"s0": on[0].Addr, "s1": on[1].Addr}, PoolSize: callers})
			data, err := reader.Open(ctx, reader.Options{Dataset: "d", ShardsFile: shardsFile})
			b.Check(err)
			b.Cleanup(func() { _, _ = ring.Close(), data.Close() })
			peer := callersOf(b, requests, callers, keys, servedVersion, func(keys []string) error {
				if len(keys) == 1 {
					return ring.Get(ctx, keys[0]).Err()
				}
				pipeline := ring.Pipeline()
				for _, key := range keys {
					pipeline.Get(ctx, key)
				}
				_, err := pipeline.Exec(ctx) // a miss is an error
				return err
			})
			return on, peer, callersOf(b, requests, callers, keys, "", func(keys []string) error {
				if len(keys) == 1 {
					_, err := data.Get(ctx, keys[0])
					return err
				}
				values, err := data.MGet(ctx, keys...)
				if slices.ContainsFunc(values, func(v []byte) bool { return v == nil }) {
					return reader.ErrMissing
				}
				return err
			})
		}}
	})
}

func callersOf(b *bench, requests, callers, keys int, prefix string, get func([]string) error) readRun {
	names := make([]string, servedKeys)
	for i := range names {
		names[i] = prefix + servedKey(i)
	}
	rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return func() (took, p99, clientCPU time.Duration) {
		var all errgroup.Group
		var taken atomic.Int64
		times, began := make([]time.Duration, requests), time.Now()
		for range callers {
			all.Go(func() (err error) {
				for i := taken.Add(1) - 1; i < int64(requests) && err == nil; i = taken.Add(1) - 1 {
					asked := time.Now()
					err = get(names[rand.IntN(len(names)-keys):][:keys])
					times[i] = time.Since(asked)
				}
				return err
			})
		}
		b.Check(all.Wait())
		took = time.Since(began)
		slices.Sort(times)
		return took, times[requests*99/100], 0
	}
}
