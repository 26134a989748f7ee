package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"shardload/internal/redistest"
	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

// localMapred stands for Hadoop's mapred command. It runs two tasks at a time, in the local runner.
const localMapred = `#!/usr/bin/env bash
cd "$(dirname "$0")" || exit
exec java -cp "$HADOOP_JARS/*" org.apache.hadoop.streaming.HadoopStreaming -D "hadoop.tmp.dir=$PWD/tmp" \
	-D mapreduce.local.map.tasks.maximum=2 -D mapreduce.local.reduce.tasks.maximum=2 \
	-D mapreduce.client.progressmonitor.pollinterval=50 -D mapreduce.client.completion.pollinterval=50 "${@:2}"
`

// A whole Hadoop Streaming job, against one whose reducer is awk and redis-cli --pipe.
func init() {
	shape := workload.Hashes.Times(0.5)
	// Hardly any key comes twice in a split, as in a job of many splits.
	sparse := shape
	sparse.Keys, sparse.Rows = shape.Keys*shape.Rows/2, 2
	shuffled := func(b *bench, shape workload.Shape) string {
		shape = shape.Times(b.scale)
		return b.cached(shape.String()+"-shuffled.tsv", shape.WriteShuffledTSV)
	}
	register("hadoop/hash", func(b *bench) measurement { return underHadoop(b, tsvOf(b, shape.Times(b.scale)), true, noSlower) })
	register("hadoop/shuffled-plain", func(b *bench) measurement { return underHadoop(b, shuffled(b, shape), false, noSlower) })
	register("hadoop/shuffled-routed", func(b *bench) measurement { return underHadoop(b, shuffled(b, shape), true, noSlower) })
	register("hadoop/sparse-routed", func(b *bench) measurement { return underHadoop(b, shuffled(b, sparse), true, noSlower) })
}

func underHadoop(b *bench, rows string, routed bool, must float64) measurement {
	b.Run(nil, "scripts/install-engines.sh", "hadoop")
	dir := b.TempDir()
	binDir, err := filepath.Abs(b.binDir)
	b.Check(err)
	b.Check(os.WriteFile(filepath.Join(dir, "mapred"), []byte(localMapred), 0o700))
	job := func(b *bench, command ...string) rig.Usage {
		return b.Run(nil, "env", append([]string{"PATH=" + dir + ":" + os.Getenv("PATH"), "SHARDLOAD_BIN=" + binDir,
			"HADOOP_JARS=" + filepath.Join(redistest.ToolsDir(), "hadoop/share/hadoop/tools/lib")}, command...)...)
	}
	afterCat := func(b *bench, script string) rig.Usage {
		reducer := filepath.Join(dir, "reduce")
		b.Check(os.WriteFile(reducer, []byte("#!/bin/sh\n"+script), 0o700))
		return job(b, "mapred", "streaming", "-D", "mapreduce.job.reduces=2", "-mapper", "cat", "-reducer", reducer,
			"-input", rows, "-output", "unused", "-outputformat", "org.apache.hadoop.mapred.lib.NullOutputFormat")
	}
	return comparison{
		Must: must, peerName: "awk | redis-cli --pipe as the reducer",
		peer: func(b *bench, on servers) rig.Usage {
			return afterCat(b, fmt.Sprintf("command=HSET\n%s | '%s' -p %d --pipe", commandPerKey, redistest.CLIPath(b), on[0].Port))
		},
		ours: func(b *bench, on servers) rig.Usage {
			if routed {
				return job(b, "scripts/hadoop-load.sh", "--input", rows, "--partitions", "2", "--redis", on[0].Addr, "--type", "hash")
			}
			return afterCat(b, fmt.Sprintf("exec '%s/reducer' --redis %s --type hash", binDir, on[0].Addr))
		},
		fingerprint: func(b *bench, on servers) string {
			for _, own := range on[0].Client.Keys(context.Background(), "shardload:*").Val() { // the marks of attempts, which expire
				on[0].Do("DEL", own)
			}
			return digestOfSome(b, on)
		},
	}
}
