package main

type serveCommands struct {
	Serve serveCommand `cmd:"" help:"Answer any Redis client from the current version of a dataset, read-only."`
}
