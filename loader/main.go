// Command loader is the operator's tool: it loads files into Redis and looks after what was loaded.
package main

import (
	"os"

	"shardload/internal/job"
)

const description = `Load files into Redis, and look after what was loaded.

Example:

    loader load --redis 127.0.0.1:6379 --type hash --key id users.csv`

type commands struct {
	Flags job.Flags `embed:""`

	Load loadCommand `cmd:"" help:"Load files whose rows are in any order."`
	Trim trimCommand `cmd:"" help:"Cut the zsets or lists under a prefix down to --max-len and --min-score."`
	Plan planCommand `cmd:"" help:"Size a load from a sample, check that it fits, and print the commands that run it."`

	Begin    beginCommand    `cmd:"" help:"Register a new version of a dataset for a job to load, and print its label."`
	Publish  publishCommand  `cmd:"" help:"Check a version, switch readers to it, and retire old ones."`
	Rollback rollbackCommand `cmd:"" help:"Switch readers back to the previous version."`
	Status   statusCommand   `cmd:"" help:"List the versions of a dataset."`
	Retire   retireCommand   `cmd:"" help:"Remove the versions that are no longer needed."`

	Verify verifyCommand `cmd:"" help:"Compare the servers with the files that were loaded."`
	Get    getCommand    `cmd:"" help:"Print one key."`
	Export exportCommand `cmd:"" help:"Write a dataset or a prefix as rows that load takes back."`
	Delete deleteCommand `cmd:"" help:"Remove all keys under a prefix."`

	Serve   serveCommand   `cmd:"" help:"Answer any Redis client from the current version of a dataset, read-only."`
	Doctor  doctorCommand  `cmd:"" help:"Look the fleet over, and give a fix for each finding."`
	Move    moveCommand    `cmd:"" help:"Hand a shard of a --shards fleet, or one of its replicas, over to another server."`
	Promote promoteCommand `cmd:"" help:"Make a shard's most advanced replica its master, when the master is lost."`
}

func main() {
	var c commands
	os.Exit(job.Program{Name: "loader", Description: description, Commands: &c, Flags: &c.Flags}.Main())
}
