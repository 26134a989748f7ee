package main

import (
	"io"
	"path/filepath"

	"github.com/parquet-go/parquet-go"

	"shardload/internal/redistest"
	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

// sparkJob reads a Parquet file and writes it to Redis, by either side's means. Starting Spark is part of the job.
const sparkJob = `
import sys
from pyspark.sql import SparkSession

side, kind, path, address, bin_dir = sys.argv[1:]
spark = SparkSession.builder.master("local[*]").config("spark.ui.enabled", False).getOrCreate()
frame = spark.read.parquet(path)
fields = frame.columns[1:]

def write(rows):
    import redis
    pipeline = redis.Redis.from_url("redis://" + address).pipeline(transaction=False)
    for count, row in enumerate(rows, 1):
        if kind == "hash":
            pipeline.hset(row[0], mapping=dict(zip(fields, row[1:])))
        else:
            pipeline.set(row[0], row[1])
        if count % 1000 == 0:
            pipeline.execute()
    pipeline.execute()

if side == "redis-py":
    frame.foreachPartition(write)
else:
    import shardload
    shardload.load(frame, redis=address, type=kind, key="_key", bin_dir=bin_dir)

# Only a child that has been waited for counts towards CPU and memory.
jvm = spark.sparkContext._gateway.proc
spark.stop()
jvm.communicate()
`

// A whole Spark job, against the same job with pipelined redis-py (and hiredis) in foreachPartition.
func init() {
	for _, shape := range []workload.Shape{workload.Hashes, workload.Strings} {
		register("spark/"+shape.Type, func(b *bench) measurement {
			b.Run(nil, "scripts/install-engines.sh", "spark")
			shape := shape.Times(b.scale)
			path := b.cached(shape.String()+"-wide.parquet", func(w io.Writer) error { return writeRowPerKey(w, shape) })
			side := func(name string) contender {
				return func(b *bench, on servers) rig.Usage {
					python := filepath.Join(redistest.ToolsDir(), "spark/bin/python")
					return b.Run(nil, "env", "SPARK_LOCAL_IP=127.0.0.1", "PYTHONPATH=scripts", "PYSPARK_PYTHON="+python,
						python, "-c", sparkJob, name, shape.Type, path, on[0].Addr, b.binDir)
				}
			}
			return comparison{
				Must: 1, Aim: 2,
				peerName: "redis-py in foreachPartition",
				peer:     side("redis-py"),
				ours:     side("shardload"),
			}
		})
	}
}

// writeRowPerKey writes the key, and then a column for each of a hash's fields or one for a string's value.
func writeRowPerKey(w io.Writer, shape workload.Shape) error {
	var cells workload.Cells
	columns := parquet.Group{"_key": parquet.String()} // a group's columns are in the order of their names
	for i := range shape.Rows {
		shape.Fill(&cells, 0, i)
		name := "value"
		if shape.Type == "hash" {
			name = string(cells.First)
		}
		columns[name] = parquet.String()
	}
	// With several row groups, Spark can give each core a share.
	out := parquet.NewWriter(w, parquet.NewSchema("rows", columns), parquet.MaxRowsPerRowGroup(int64(shape.Keys/32+1)))
	for key := range shape.Keys {
		row := parquet.Row{parquet.ByteArrayValue(shape.AppendKey(nil, key)).Level(0, 0, 0)}
		for i := range shape.Rows {
			shape.Fill(&cells, key, i)
			content := cells.First
			if shape.Type == "hash" {
				content = cells.Second
			}
			row = append(row, parquet.ByteArrayValue(content).Clone().Level(0, 0, i+1))
		}
		if _, err := out.WriteRows([]parquet.Row{row}); err != nil {
			return err
		}
	}
	return out.Close()
}
