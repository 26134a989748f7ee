package main

import (
	"context"
	"fmt"
	"slices"

	"shardload/internal/doctor"
	"shardload/internal/job"
	"shardload/internal/report"
)

type doctorCommand struct {
	JSON       bool   `name:"json" help:"Print JSON in place of the screen."`
	SampleKeys uint32 `default:"100000" placeholder:"N" help:"How many keys to look at on each master (100000)."`
	Strict     bool   `help:"Exit 1 if there is any finding. By default only a master that is down or takes no writes does that."`
}

func (doctorCommand) Help() string {
	return `It changes nothing. Each finding comes with its fix.

Example:

    loader doctor --shards fleet.toml`
}

func (c *doctorCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	servers, err := flags.Target.Open(ctx)
	if err != nil {
		return err
	}
	defer servers.Close()
	found, err := doctor.Examine(ctx, servers, int(c.SampleKeys))
	if err != nil {
		return err
	}
	if c.JSON {
		err = console.JSON(found)
	} else {
		err = found.Print(console.Out)
	}
	switch lost := slices.IndexFunc(found.Findings, doctor.Finding.StopsLoads); {
	case err != nil:
		return err
	case lost >= 0:
		return fmt.Errorf("%s cannot take a load", found.Findings[lost].Server)
	case c.Strict && len(found.Findings) > 0:
		return fmt.Errorf("%s", report.Count(int64(len(found.Findings)), "finding"))
	}
	return nil
}
