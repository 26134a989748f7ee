package main

import (
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"shardload/internal/redistest"
	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

// What care for replicas costs.
func init() {
	for _, shape := range []workload.Shape{workload.Hashes, workload.ZSets} {
		register("replicas/aof-"+shape.Type, func(b *bench) measurement {
			commands, rows := inputsWithWait(b, shape)
			return comparison{
				Must: 2, setup: withLoggingReplica, fingerprint: digestOfReplica,
				peerName: "redis-cli --pipe, then WAIT", peer: pipeOf(commands), ours: reducerOf(rows, "--type", shape.Type),
			}
		})
		register("replicas/round-trip-"+shape.Type, func(b *bench) measurement {
			rows := tsvOf(b, shape.Times(3*b.scale)) // long enough that the trips to start and end do not decide it
			return comparison{
				Must: 0.8, setup: withLoggingReplica, fingerprint: func(b *bench, on servers) string { return digestOfSome(b, on[1:]) },
				peerName: "the same without the 20 ms",
				peer:     reducerAcross(0, rows, shape), ours: reducerAcross(20*time.Millisecond, rows, shape),
			}
		})
	}
	for _, tasks := range []int{1, 8} {
		register(fmt.Sprint("replicas/throttled-", tasks), func(b *bench) measurement {
			shape := workload.Hashes.Times(b.scale / float64(2*tasks))
			return throttledReplica{tasks, b.cached(shape.String()+".tsv", shape.WriteTSV)}
		})
	}
}

// The peer cannot run into this buffer limit, and the replica rewrites no AOF in mid-run.
func withLoggingReplica(b *bench) servers {
	master := redistest.Start(b, "client-output-buffer-limit replica 1gb 0 0")
	return servers{master, master.StartReplica("appendonly yes", "auto-aof-rewrite-percentage 0")}
}

func digestOfReplica(b *bench, on servers) string { return digest(b, on[1:]) }

// inputsWithWait ends the commands with WAIT, which counts only on the connection that wrote.
func inputsWithWait(b *bench, shape workload.Shape) (commands, rows string) {
	shape = shape.Times(b.scale)
	return b.cached(shape.String()+"-wait.resp", func(w io.Writer) error {
		err := shape.WriteRESP(w)
		if err == nil {
			_, err = io.WriteString(w, "WAIT 1 0\r\n")
		}
		return err
	}), tsvOf(b, shape)
}

// reducerAcross goes through a proxy even with no delay, so that both sides pay for it.
func reducerAcross(roundTrip time.Duration, rows string, shape workload.Shape) contender {
	return func(b *bench, on servers) rig.Usage {
		link := redistest.NewLink(b, on[0].Addr)
		link.Delay(roundTrip)
		return b.Run(b.Open(rows), b.binary("reducer"), "--redis", link.Addr, "--type", shape.Type)
	}
}

// throttledReplica loads a master whose replica has a slow link and an 8 MB buffer.
// The ratio is the part of the link's rate that was used.
type throttledReplica struct {
	tasks int
	rows  string // for each task
}

func (t throttledReplica) measure(b *bench) result {
	const linkRate = 10 << 20
	master := redistest.Start(b, "client-output-buffer-limit replica 8mb 0 0")
	link := redistest.NewLink(b, master.Addr)
	replica := master.StartReplicaVia(link)
	link.Throttle(linkRate)

	var tasks errgroup.Group
	offset, began := master.InfoNumber("master_repl_offset"), time.Now()
	for task := range t.tasks {
		rows := b.Open(t.rows)
		tasks.Go(func() error {
			_, err := rig.Run(rows, b.binary("reducer"), "--redis", master.Addr, "--type", "hash", "--prefix", fmt.Sprint(task))
			return err
		})
	}
	b.Check(tasks.Wait())
	seconds, keys := time.Since(began).Seconds(), rig.KeyCount(servers{replica})
	if syncs := master.Info("sync_full"); syncs != "1" || keys != rig.KeyCount(servers{master}) {
		b.Fatalf("after %s full syncs the replica has %d keys of %d", syncs, keys, rig.KeyCount(servers{master}))
	}
	return result{
		Must: 0.8, PeerName: "the link's rate", Ours: []sample{{Seconds: seconds, Keys: keys}},
		Ratio: (master.InfoNumber("master_repl_offset") - offset) / linkRate / seconds,
	}
}
