package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"shardload/internal/redistest"
	"shardload/scripts/internal/rig"
)

// A comparison times a peer and shardload in turn, each run on new servers.
type comparison struct {
	target
	peerName   string
	peer, ours contender
	setup      func(*bench) servers // standalone if nil; not timed
	// fingerprint must be equal after both sides' first runs. It is digest if nil.
	fingerprint func(*bench, servers) string
}

// A contender does the work once.
type contender func(*bench, servers) rig.Usage

// servers are those that a run is checked on and whose CPU is counted, the seed first.
type servers []*redistest.Server

func standalone(b *bench) servers { return servers{redistest.Start(b)} }

func oneClusterMaster(b *bench) servers { return redistest.StartCluster(b, 1, 0).Masters }

// shardsFileOf writes a --shards file whose shards are named s0, s1 and so on.
func shardsFileOf(b *bench, scheme string, on servers) string {
	text := fmt.Appendf(nil, "scheme = %q\n", scheme)
	for i, server := range on {
		text = fmt.Appendf(text, "[[shard]]\nname = 's%d'\nmaster = %q\n", i, server.Addr)
	}
	path := filepath.Join(b.TempDir(), "shards.toml")
	b.Check(os.WriteFile(path, text, 0o600))
	return path
}

func (s servers) cpu() (total time.Duration) {
	for _, server := range s {
		total += server.CPU()
	}
	return total
}

// digest covers every key, value and the presence of a TTL. It takes longer than a load.
func digest(b *bench, on servers) string {
	if rig.KeyCount(on) == 0 {
		b.Fatalf("the run left no keys")
	}
	var digests []any
	for _, server := range on {
		digests = append(digests, server.Do("DEBUG", "DIGEST"))
	}
	return fmt.Sprint(digests)
}

// digestOfSome counts all keys, and covers those that end in 7, in a tenth of the time.
func digestOfSome(b *bench, on servers) string {
	var seen, sum uint64
	for shard, server := range on {
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			keys, next, err := server.Client.Scan(context.Background(), cursor, "*7", 10_000).Result()
			b.Check(err)
			args := []any{"DEBUG", "DIGEST-VALUE"}
			for _, key := range keys {
				args = append(args, key)
			}
			for i, digest := range server.Do(args...).([]any) {
				seen, sum = seen+1, sum+xxhash.Sum64String(fmt.Sprint(shard, keys[i], digest))
			}
			cursor = next
		}
	}
	if seen == 0 {
		b.Fatalf("the run left no key that ends in 7")
	}
	return fmt.Sprintf("%d keys, of which %d sum to %x", rig.KeyCount(on), seen, sum)
}

// sampleOf runs a contender, and adds what it cost the servers.
func sampleOf(b *bench, on servers, run contender) sample {
	before := on.cpu()
	usage := run(b, on)
	return sample{Usage: usage, ServerCPUSeconds: (on.cpu() - before).Seconds(), Keys: rig.KeyCount(on)}
}

func (c comparison) measure(b *bench) result {
	if c.setup == nil {
		c.setup = standalone
	}
	if c.fingerprint == nil {
		c.fingerprint = digest
	}
	var samples [2][]sample
	for round := range b.runs {
		var left [2]string
		for side, run := range []contender{c.peer, c.ours} {
			b.within(func(b *bench) {
				on := c.setup(b)
				s := sampleOf(b, on, run)
				samples[side] = append(samples[side], s)
				if round == 0 {
					left[side] = c.fingerprint(b, on)
				} else if want := samples[side][0].Keys; s.Keys != want {
					b.Fatalf("run %d left %d keys, the first %d", round+1, s.Keys, want)
				}
			})
		}
		if left[0] != left[1] {
			b.Fatalf("the data differs: %s left %s, shardload %s", c.peerName, left[0], left[1])
		}
	}
	r := result{target: c.target, PeerName: c.peerName, Peer: samples[0], Ours: samples[1]}
	r.Ratio = median(r.Peer).Seconds / median(r.Ours).Seconds
	return r
}

// median is the run with the middle time, or the quicker of two in the middle.
func median(samples []sample) sample {
	sorted := slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return cmp.Compare(a.Seconds, b.Seconds) })
	return sorted[(len(sorted)-1)/2]
}
