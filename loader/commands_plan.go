package main

type planCommands struct {
	Plan planCommand `cmd:"" help:"Size a load from a sample, check that it fits, and print the commands that run it."`
}
