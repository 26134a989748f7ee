// Demo loads generated features and recommendations into a new three-master
// Cluster, and times redis-cli --pipe on the same data. Run it with make demo.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"shardload/internal/redistest"
	"shardload/internal/route"
	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

const (
	masters  = 3
	inputDir = "dist/demo"
)

type table struct {
	name  string
	shape workload.Shape
	query []string // reads some of a key, whose name goes after the first word
}

var tables = []table{
	{"features", workload.Shape{Type: "hash", Prefix: "ctr:", Keys: 200_000, Rows: 20}, []string{"HMGET", "feat_00", "feat_01", "feat_02"}},
	{"recommendations", workload.Shape{Type: "zset", Prefix: "recs:", Keys: 50_000, Rows: 50}, []string{"ZREVRANGE", "0", "2"}},
}

func main() {
	rig.MeterMain()
	keep := flag.Bool("keep", false, "leave the Cluster running")
	flag.Parse()
	err := rig.Within(func(s *rig.Scope) {
		s.Cleanup(func() { _ = os.RemoveAll(inputDir) })
		cluster := demo(s)
		if *keep {
			detach(s, cluster)
			os.Exit(0) // before the cleanups
		}
		fmt.Println("\nStopping the Cluster. make demo KEEP=1 leaves it running.")
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(s *rig.Scope) *redistest.Cluster {
	cluster := redistest.StartCluster(s, masters, 0)
	fmt.Println("Started a Cluster on", strings.Join(redistest.Addrs(cluster.Masters), ", "))

	fmt.Println("\nFirst redis-cli --pipe. It can neither parse nor route, so each master gets its own")
	fmt.Println("share as ready commands, all three at once. Preparing those is not timed.")
	var pipeSeconds []float64
	var pipeAnswers []string
	for _, t := range tables {
		pipeSeconds = append(pipeSeconds, t.pipe(s, cluster))
		pipeAnswers = append(pipeAnswers, t.read(s, cluster))
	}
	pipeKeys := rig.KeyCount(cluster.Masters)
	for _, master := range cluster.Masters {
		master.Do("FLUSHALL")
	}

	fmt.Println("Then shardload, from TSV, into the emptied Cluster.")
	for i, t := range tables {
		path := s.WriteFile(filepath.Join(inputDir, t.name+".tsv"), t.shape.WriteTSV)
		args := []string{"load", "--redis", cluster.Addr, "--type", t.shape.Type, path}
		fmt.Println("\n$ bin/loader", strings.Join(args, " "))
		seconds := s.Run(nil, "bin/loader", args...).Seconds
		fmt.Printf("  %s rows in %s keys\n", humanize.Comma(int64(t.rows())), humanize.Comma(int64(t.shape.Keys)))
		fmt.Printf("  redis-cli --pipe  %s\n", t.rate(pipeSeconds[i]))
		fmt.Printf("  shardload         %s  %.1f× as fast\n", t.rate(seconds), pipeSeconds[i]/seconds)
		answer := t.read(s, cluster)
		fmt.Println(answer)
		if answer != pipeAnswers[i] {
			s.Fatalf("after redis-cli --pipe the answer was:\n%s", pipeAnswers[i])
		}
	}
	if keys := rig.KeyCount(cluster.Masters); keys != pipeKeys {
		s.Fatalf("shardload left %d keys, redis-cli --pipe %d", keys, pipeKeys)
	}
	return cluster
}

func (t table) rows() int { return t.shape.Keys * t.shape.Rows }

func (t table) rate(seconds float64) string {
	return fmt.Sprintf("%5.2f s  %4.1f million rows a second", seconds, float64(t.rows())/seconds/1e6)
}

// pipe returns the seconds until the last master's redis-cli has ended.
func (t table) pipe(s *rig.Scope, cluster *redistest.Cluster) float64 {
	cli := redistest.CLIPath(s)
	shares := make([]io.Reader, masters)
	for i := range shares {
		first, end := i*route.Slots/masters, (i+1)*route.Slots/masters
		path := s.WriteFile(filepath.Join(inputDir, fmt.Sprintf("%s-%d.resp", t.name, i)), func(w io.Writer) error {
			return t.shape.WriteRESPOf(w, func(key []byte) bool {
				slot := route.Slot(key)
				return first <= slot && slot < end
			})
		})
		shares[i] = s.Open(path)
		s.Check(os.Remove(path))
	}
	var pipes errgroup.Group
	start := time.Now()
	for i, master := range cluster.Masters {
		pipes.Go(func() error {
			_, err := rig.Run(shares[i], cli, rig.PipeArgs(master)...)
			return err
		})
	}
	s.Check(pipes.Wait())
	return time.Since(start).Seconds()
}

// read shows the table's query and its reply.
func (t table) read(s *rig.Scope, cluster *redistest.Cluster) string {
	args := []any{t.query[0], string(t.shape.AppendKey(nil, 42))}
	for _, word := range t.query[1:] {
		args = append(args, word)
	}
	reply, err := cluster.Client.Do(context.Background(), args...).StringSlice()
	s.Check(err)
	return "> " + fmt.Sprintln(args...) + "  " + strings.Join(reply, " ")
}

func detach(s *rig.Scope, cluster *redistest.Cluster) {
	var pids, dirs string
	for _, master := range cluster.Masters {
		pids += fmt.Sprint(" ", master.Detach())
		dirs += " " + master.Dir
	}
	fmt.Printf("\nThe Cluster is still running, and its inputs are in %s.\n", inputDir)
	fmt.Printf("Load into it: export REDIS=%s\n", cluster.Addr)
	fmt.Printf("Explore it:   %s -c -p %d\n", redistest.CLIPath(s), cluster.Masters[0].Port)
	fmt.Printf("Stop it:      kill%s && rm -r%s\n", pids, dirs)
}
