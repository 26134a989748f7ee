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
	planCommands
	datasetCommands
	dataCommands
	serveCommands
	fleetCommands
}

func main() {
	var c commands
	os.Exit(job.Program{Name: "loader", Description: description, Commands: &c, Flags: &c.Flags}.Main())
}
