package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

// Reading and removing data that is already there, and loading beside it.
func init() {
	register("data/export", func(b *bench) measurement { return exportCase{filledWith(b, workload.Strings)} })
	for _, shape := range []workload.Shape{workload.Strings, workload.Hashes, workload.ZSets} {
		register("data/verify-"+shape.Type, func(b *bench) measurement { return verifying(b, shape) })
	}
	register("data/delete-string", func(b *bench) measurement { return deleteCase{filledWith(b, workload.Strings), 2} })
	register("data/delete-hash", func(b *bench) measurement { return deleteCase{filledWith(b, workload.Hashes), 0} })
	register("data/100-rows-beside-5M", func(b *bench) measurement { return besideCase{int(5e6 * b.scale)} })
}

// filledWith starts a server that holds a shape's keys, which are under "user:", and one other.
func filledWith(b *bench, shape workload.Shape) func(*bench) servers {
	shape = shape.Times(b.scale)
	rows := b.cached(shape.String()+".tsv", shape.WriteTSV)
	return func(b *bench) servers {
		on := standalone(b)
		reducerOf(rows, "--type", shape.Type)(b, on)
		on[0].Do("SET", "other", "stays")
		return on
	}
}

// verifying sets loader verify beside the time that redis-cli takes to write the same data again.
func verifying(b *bench, shape workload.Shape) measurement {
	scaled := shape.Times(b.scale)
	commands, rows := b.cached(scaled.String()+".resp", scaled.WriteRESP), tsvOf(b, scaled)
	return comparison{
		setup: filledWith(b, shape), peerName: "redis-cli --pipe, writing it again", peer: pipeOf(commands),
		ours: func(b *bench, on servers) rig.Usage {
			return b.Run(nil, b.binary("loader"), "verify", "--redis", on[0].Addr, "--type", shape.Type, rows)
		},
		fingerprint: func(_ *bench, on servers) string { return fmt.Sprint(rig.KeyCount(on), " keys") },
	}
}

// exportCase must be twice as fast as its peer, or within 20% of the server's own cost.
type exportCase struct{ setup func(*bench) servers }

func (c exportCase) measure(b *bench) result {
	path := filepath.Join(b.TempDir(), "rows.tsv")
	r := comparison{
		Must: 2, setup: c.setup, peerName: "go-redis SCAN and pipelined GET",
		peer: func(b *bench, on servers) rig.Usage {
			began := time.Now()
			b.Check(scanAndGet(on[0].Client, path))
			return rig.Usage{Seconds: time.Since(began).Seconds()}
		},
		ours: func(b *bench, on servers) rig.Usage {
			return b.Run(nil, b.binary("loader"), "export", "--redis", on[0].Addr, "--prefix", "user:", "--output", path)
		},
		fingerprint: func(b *bench, _ servers) string { return sumOfLines(b, path) },
	}.measure(b)
	ours := median(r.Ours)
	r.Figures = map[string]float64{"seconds_per_server_cpu_second": ours.Seconds / ours.ServerCPUSeconds}
	if ours.Seconds <= 1.2*ours.ServerCPUSeconds {
		r.Must = 0
	}
	return r
}

func scanAndGet(client *redis.Client, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	ctx, out := context.Background(), bufio.NewWriterSize(file, 256<<10)
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		var keys []string
		if keys, cursor, err = client.Scan(ctx, cursor, "user:*", 1000).Result(); err != nil {
			return err
		}
		pipe := client.Pipeline()
		for _, key := range keys {
			pipe.Get(ctx, key)
		}
		replies, err := pipe.Exec(ctx)
		if err != nil {
			return err
		}
		for i, reply := range replies {
			_, _ = out.WriteString(keys[i] + "\t" + reply.(*redis.StringCmd).Val() + "\n") // Flush has any error
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return file.Sync()
}

// sumOfLines is the same for the same lines in any order.
func sumOfLines(b *bench, path string) string {
	var count, sum uint64
	lines := bufio.NewScanner(b.Open(path))
	for lines.Scan() {
		count, sum = count+1, sum+xxhash.Sum64(lines.Bytes())
	}
	b.Check(lines.Err())
	return fmt.Sprintf("%d lines that sum to %x", count, sum)
}

// deleteCase also reports the longest command that the server logged.
type deleteCase struct {
	setup func(*bench) servers
	must  float64
}

func (c deleteCase) measure(b *bench) result {
	var longest time.Duration
	r := comparison{
		Must: c.must, setup: c.setup, peerName: "redis-cli --scan | xargs redis-cli unlink",
		peer: func(b *bench, on servers) rig.Usage {
			return b.Run(nil, "sh", "-c", `"$0" -p "$1" --scan --pattern 'user:*' | xargs "$0" -p "$1" unlink`,
				redistest.CLIPath(b), strconv.Itoa(on[0].Port))
		},
		ours: func(b *bench, on servers) rig.Usage {
			on[0].Do("CONFIG", "SET", "slowlog-log-slower-than", 1000)
			on[0].Do("CONFIG", "SET", "slowlog-max-len", 100_000)
			on[0].Do("SLOWLOG", "RESET")
			usage := b.Run(nil, b.binary("loader"), "delete", "--redis", on[0].Addr, "--prefix", "user:")
			logged, err := on[0].Client.SlowLogGet(context.Background(), 100_000).Result()
			b.Check(err)
			for _, entry := range logged {
				longest = max(longest, entry.Duration)
			}
			return usage
		},
	}.measure(b)
	r.Figures = map[string]float64{"longest_command_ms": longest.Seconds() * 1000}
	return r
}

// besideCase loads 100 rows in turn into an empty server and a full one. The ratio should be 1.
type besideCase struct{ others int }

func (c besideCase) measure(b *bench) result {
	var rows strings.Builder
	for i := range 100 {
		fmt.Fprintf(&rows, "user:%d\t%d\n", i, i)
	}
	load := func(b *bench, on servers) rig.Usage {
		return b.Run(strings.NewReader(rows.String()), b.binary("loader"), "load", "--redis", on[0].Addr, "-")
	}
	empty, full := standalone(b), standalone(b)
	full[0].Do("DEBUG", "POPULATE", c.others)
	r := result{Must: 0.7, Aim: 1, PeerName: "the same load into an empty server"}
	for range 7 * b.runs { // each takes milliseconds
		r.Peer, r.Ours = append(r.Peer, sampleOf(b, empty, load)), append(r.Ours, sampleOf(b, full, load))
	}
	r.Ratio = median(r.Peer).Seconds / median(r.Ours).Seconds
	return r
}
