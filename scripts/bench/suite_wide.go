package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"shardload/internal/redistest"
	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

// noSlower is the least ratio for a load that the fast paths were not made for.
const noSlower = 0.95

type wideCase struct {
	workload.Commands // Expire loads with a TTL

	existing bool   // the same data is there beforehand
	lessWork bool   // the peer's commands would not replace an old value, so there is no target
	server   string // in .tools, if not the default
	config   []string
}

func plain(typ string, keys, rows int) workload.Commands {
	return workload.Commands{Type: typ, Prefix: "user:", Keys: keys, Rows: rows}
}

func (c wideCase) with(change func(*wideCase)) wideCase {
	change(&c)
	return c
}

// Other shapes, flags and servers, as plain rows, as routed lines and through loader load.
func init() {
	hashes, strs := wideCase{Commands: plain("hash", 200_000, 20)}, wideCase{Commands: plain("string", 1_000_000, 1)}
	zsets := wideCase{Commands: plain("zset", 40_000, 50)}
	noRestore := []string{"user default on nopass ~* &* +@all -restore"}
	shapes := map[string]wideCase{
		"string-1kb":           strs.with(func(c *wideCase) { c.Keys, c.Bytes = 400_000, 1000 }),
		"string-100kb":         strs.with(func(c *wideCase) { c.Keys, c.Bytes = 8000, 100_000 }),
		"string-1mb":           strs.with(func(c *wideCase) { c.Keys, c.Bytes = 1000, 1_000_000 }),
		"string-ttl":           strs.with(func(c *wideCase) { c.Expire = true }),
		"string-existing":      strs.with(func(c *wideCase) { c.Delete, c.existing = true, true }),
		"hash-3":               {Commands: plain("hash", 700_000, 3)},
		"hash-500":             {Commands: plain("hash", 2000, 500)},
		"hash-520":             {Commands: plain("hash", 2000, 520)},
		"hash-ttl":             hashes.with(func(c *wideCase) { c.Expire = true }),
		"hash-existing":        hashes.with(func(c *wideCase) { c.Delete, c.existing = true, true }),
		"hash-no-restore":      hashes.with(func(c *wideCase) { c.Delete, c.config = true, noRestore }),
		"hash-no-restore-bare": hashes.with(func(c *wideCase) { c.config, c.lessWork = noRestore, true }),
		"hash-redis-7.0":       hashes.with(func(c *wideCase) { c.server = "redis-7.0/bin/redis-server" }),
		"hash-valkey":          hashes.with(func(c *wideCase) { c.server = "valkey-9.1/bin/valkey-server" }),
		"set-integers":         wideCase{Commands: plain("set", 200_000, 50)}.with(func(c *wideCase) { c.Integers = true }),
		"set-130":              {Commands: plain("set", 50_000, 130)},
		"zset-130":             {Commands: plain("zset", 25_000, 130)},
		"zset-100k":            {Commands: plain("zset", 20, 100_000)},
		"zset-skewed":          wideCase{Commands: plain("zset", 200_000, 100_000)}.with(func(c *wideCase) { c.Skewed = true }),
		"zset-no-restore":      zsets.with(func(c *wideCase) { c.Delete, c.config = true, noRestore }),
		"string":               strs,
	}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		registerWide(name, shapes[name].comparison)
	}
	registerWide("hash-tls", overTLS)
	registerWide("hash-32-shards", overManyShards)
	registerWide("100-rows", func(b *bench, through way) measurement {
		small := plain("hash", 10, 10)
		return comparison{peerName: "redis-cli --pipe", peer: pipeOfCommands(b, small), ours: within50ms(through(b, small.Shape).toSeed("--type", "hash"))}
	})
}

// A way prepares a shape's rows for one of the interfaces. The flags are those that routing depends on.
type way func(b *bench, shape workload.Shape, flags ...string) loading

// A loading loads its rows with the given flags, which name the target.
type loading func(b *bench, flags ...string) rig.Usage

func (load loading) toSeed(flags ...string) contender {
	return func(b *bench, on servers) rig.Usage { return load(b, append(flags, "--redis", on[0].Addr)...) }
}

func registerWide(name string, prepare func(*bench, way) measurement) {
	fromStdin := func(path string) loading {
		return func(b *bench, flags ...string) rig.Usage { return b.Run(b.Open(path), b.binary("reducer"), flags...) }
	}
	register("wide-reducer/"+name, func(b *bench) measurement {
		return prepare(b, func(b *bench, shape workload.Shape, _ ...string) loading { return fromStdin(tsvOf(b, shape)) })
	})
	register("wide-routed/"+name, func(b *bench) measurement {
		return prepare(b, func(b *bench, shape workload.Shape, flags ...string) loading {
			return fromStdin(routedLines(b, shape, flags...))
		})
	})
	register("wide-loader/"+name, func(b *bench) measurement {
		return prepare(b, func(b *bench, shape workload.Shape, _ ...string) loading {
			path := tsvOf(b, shape)
			return func(b *bench, flags ...string) rig.Usage {
				return b.Run(nil, b.binary("loader"), append([]string{"load", path}, flags...)...)
			}
		})
	})
}

func within50ms(run contender) contender {
	return func(b *bench, on servers) rig.Usage {
		usage := run(b, on)
		if usage.Seconds >= 0.05 {
			b.Fatalf("100 rows took %.0f ms", usage.Seconds*1000)
		}
		return usage
	}
}

func (c wideCase) comparison(b *bench, through way) measurement {
	c.Shape = c.Times(b.scale)
	flags, rows := []string{"--type", c.Type}, tsvOf(b, c.Shape)
	if c.Expire {
		flags = append(flags, "--ttl", "1h")
	}
	goal := target{Must: noSlower}
	if c.lessWork {
		goal = target{}
	}
	return comparison{
		target: goal, fingerprint: digestOfSome, peerName: "redis-cli --pipe",
		peer: pipeOfCommands(b, c.Commands), ours: through(b, c.Shape).toSeed(flags...),
		setup: func(b *bench) servers {
			if usual := os.Getenv(redistest.ServerEnv); c.server != "" {
				b.Check(os.Setenv(redistest.ServerEnv, filepath.Join(redistest.ToolsDir(), c.server)))
				defer func() { b.Check(os.Setenv(redistest.ServerEnv, usual)) }()
			}
			on := servers{redistest.Start(b, c.config...)}
			if c.existing {
				reducerOf(rows, flags...)(b, on)
			}
			return on
		},
	}
}

func overTLS(b *bench, through way) measurement {
	shape, certs := plain("hash", 200_000, 20).Times(b.scale), redistest.NewCerts(b)
	commands, load := b.cached(shape.String()+".resp", shape.WriteRESP), through(b, shape)
	return comparison{
		Must: noSlower, fingerprint: digestOfSome, peerName: "redis-cli --tls --pipe",
		setup: func(b *bench) servers { return servers{redistest.Start(b, certs.Config()...)} },
		peer: func(b *bench, on servers) rig.Usage {
			return b.Run(b.Open(commands), redistest.CLIPath(b), "--tls", "--cacert", certs.CA, "-u", "rediss://"+on[0].TLSAddr, "--pipe")
		},
		ours: func(b *bench, on servers) rig.Usage {
			return load(b, "--redis", on[0].TLSAddr, "--tls-ca", certs.CA, "--type", "hash")
		},
	}
}

// pipeAll takes redis-cli, then a port and a file for each server, and feeds them all at once.
const pipeAll = `cli=$1; shift
while (($#)); do "$cli" -p "$1" --pipe <"$2" & shift 2; done
for job in $(jobs -p); do wait "$job" || exit; done`

func overManyShards(b *bench, through way) measurement {
	const count = 32
	shape := workload.Hashes.Times(b.scale)
	var shares []string
	for i := range count {
		shares = append(shares, b.cached(fmt.Sprintf("%v-%d-of-%d.resp", shape, i, count), func(w io.Writer) error {
			return shape.WriteRESPOf(w, func(key []byte) bool {
				number, _ := strconv.Atoi(string(key[len(shape.Prefix):]))
				return number%count == i
			})
		}))
	}
	start := func(b *bench) (on servers) {
		for range count {
			on = append(on, redistest.Start(b))
		}
		return on
	}
	var load loading
	b.within(func(b *bench) { load = through(b, shape, "--shards", shardsFileOf(b, "mod", start(b))) })
	return comparison{
		Must: noSlower, fingerprint: digestOfSome, peerName: "32 redis-cli --pipe at once",
		setup: start,
		peer: func(b *bench, on servers) rig.Usage {
			args := []string{"-c", pipeAll, "bash", redistest.CLIPath(b)}
			for i, server := range on {
				args = append(args, strconv.Itoa(server.Port), shares[i])
			}
			return b.Run(nil, "bash", args...)
		},
		ours: func(b *bench, on servers) rig.Usage {
			return load(b, "--shards", shardsFileOf(b, "mod", on), "--type", "hash")
		},
	}
}
