package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"shardload/internal/redistest"
	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

// What a load costs a reader of the master or of its replica.
func init() {
	for _, shape := range []workload.Shape{workload.Hashes, workload.ZSets} {
		for server, role := range []string{"master", "replica"} {
			for _, crowded := range []bool{false, true} {
				name := "latency/" + role + "-" + shape.Type
				if crowded {
					name += "-crowded"
				}
				register(name, func(b *bench) measurement {
					commands, rows := inputsWithWait(b, shape)
					return readerLatency{server, crowded, shape.Type, commands, rows}
				})
			}
		}
	}
}

// readerLatency is the p99 of a reader of one server under each loader. The ratio is the peer's over ours.
//
// As on separate machines, that server has a core to itself, and on the other cores all gives way to the reader.
// A crowded case leaves it to the kernel. With two cores it then times the kernel's turns, and has no target.
type readerLatency struct {
	server               int
	crowded              bool
	kind, commands, rows string
}

func (l readerLatency) measure(b *bench) result {
	r, launcher := result{PeerName: "p99 under redis-cli --pipe"}, []string{"env"}
	if !l.crowded {
		r.Must, launcher = 1, []string{"chrt", "--idle", "0"}
		self, last := strconv.Itoa(os.Getpid()), runtime.NumCPU()-1
		confine(b, self, fmt.Sprint("1-", last)) // children inherit it
		defer confine(b, self, fmt.Sprint("0-", last))
	}
	launch := func(b *bench, stdin io.Reader, command ...string) rig.Usage {
		return b.Run(stdin, launcher[0], slices.Concat(launcher[1:], command)...)
	}
	peer := func(b *bench, on servers) rig.Usage {
		return launch(b, b.Open(l.commands), append([]string{redistest.CLIPath(b)}, rig.PipeArgs(on[0])...)...)
	}
	ours := func(b *bench, on servers) rig.Usage {
		return launch(b, b.Open(l.rows), b.binary("reducer"), "--redis", on[0].Addr, "--type", l.kind)
	}
	var peerWaits, ourWaits []time.Duration
	for range b.runs {
		r.Peer, r.Ours = append(r.Peer, l.readDuring(b, peer, &peerWaits)), append(r.Ours, l.readDuring(b, ours, &ourWaits))
	}
	if peer, ours := median(r.Peer), median(r.Ours); ours.Keys != peer.Keys || ours.Seconds > peer.Seconds {
		b.Fatalf("a slower or smaller load is gentler: ours left %d keys in %.1f s, the peer's %d in %.1f s", ours.Keys, ours.Seconds, peer.Keys, peer.Seconds)
	}
	r.Figures = map[string]float64{
		"peer_p99_ms": p99ms(peerWaits), "peer_max_ms": slices.Max(peerWaits).Seconds() * 1000,
		"our_p99_ms": p99ms(ourWaits), "our_max_ms": slices.Max(ourWaits).Seconds() * 1000,
	}
	r.Ratio = p99ms(peerWaits) / p99ms(ourWaits)
	return r
}

func (l readerLatency) readDuring(b *bench, run contender, waits *[]time.Duration) (s sample) {
	b.within(func(b *bench) {
		on := withLoggingReplica(b)
		if !l.crowded {
			confine(b, on[l.server].Info("process_id"), "0")
			b.Run(nil, "chrt", "--idle", "--all-tasks", "--pid", "0", on[1-l.server].Info("process_id"))
		}
		loading, done := context.WithCancel(context.Background())
		defer done()
		var reader errgroup.Group
		reader.Go(func() error { return readUntil(loading, on[l.server], waits) })
		s = sampleOf(b, on, run)
		done()
		b.Check(reader.Wait())
	})
	return s
}

func confine(b *bench, process, cores string) {
	b.Run(nil, "taskset", "--all-tasks", "--pid", "--cpu-list", cores, process)
}

func p99ms(waits []time.Duration) float64 {
	slices.Sort(waits)
	return waits[len(waits)*99/100].Seconds() * 1000
}

func readUntil(loading context.Context, server *redistest.Server, waits *[]time.Duration) error {
	const interval = time.Millisecond
	for {
		began := time.Now()
		if err := server.Client.Exists(context.Background(), "user:00000000007").Err(); err != nil {
			return err
		}
		// A long wait also counts for the reads that were due meanwhile.
		for wait := time.Since(began); wait > 0; wait -= interval {
			*waits = append(*waits, wait)
		}
		if loading.Err() != nil {
			return nil
		}
		time.Sleep(interval)
	}
}
