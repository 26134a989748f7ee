package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"shardload/internal/dataset/registry"
	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/job"
	"shardload/internal/keyspace"
	"shardload/internal/plan"
	"shardload/internal/report"
	"shardload/internal/row"
)

// passwordFile stands in the printed commands for a password that was given in a URL.
const passwordFile = "redis-password"

type planCommand struct {
	Paths      []string `arg:"" name:"file" help:"Files and folders to sample, or - for stdin."`
	SampleSize job.Size `default:"128MiB" placeholder:"SIZE" help:"How much of the input to read (128MiB)."`
	TotalSize  job.Size `placeholder:"SIZE" help:"The size of the whole input, if the files or stdin are only a sample of it."`
	Input      string   `placeholder:"PATH" help:"The whole input as Hadoop and Spark name it, for their commands."`
	JSON       bool     `name:"json" help:"Print JSON in place of the tables."`
}

func (planCommand) Help() string {
	return `Give it the job's flags. It writes nothing, and exits 1 if the load would not fit.

Examples:

    loader plan --redis 127.0.0.1:7000 --type hash --key id --dataset users output/
    hdfs dfs -cat 'recs/part-*' | loader plan --redis 127.0.0.1:7000 --type zset --total-size 800GB --input recs -`
}

func (c *planCommand) Run(ctx context.Context, parsed *kong.Context, flags *job.Flags, console *report.Console) error {
	job.RunAsBatch()
	writes, err := flags.WriteOptions()
	if err = cmp.Or(flags.CheckDataset(), err); err != nil {
		return err
	}
	if c.SampleSize == 0 {
		return fault.Usagef("--sample-size must be above 0")
	}
	sources, err := row.Sources(c.Paths, console.In)
	if err != nil {
		return err
	}
	plain := *flags // rows as the user knows them, which the plan converts by itself
	plain.Dataset = job.DatasetFlags{}
	input, err := plain.Input(console)
	if err != nil {
		return err
	}
	target := plan.Target{Type: flags.Rows.Type, Expiry: writes.Expiry, Removes: input.Options.Remove, InPlace: flags.Dataset.Name == "" || flags.Incremental()}
	if flags.Target.Given() {
		if target.Fleet, err = flags.Target.Open(ctx); err != nil {
			return err
		}
		defer target.Fleet.Close()
	}
	versions, err := c.lookAtDataset(ctx, flags, &target, console)
	if err != nil {
		return err
	}

	opts := input.Options
	if target.Space != nil {
		opts.Prefix = target.Space.Prefix
	}
	if c.TotalSize > 0 {
		opts.MaxBadRows = max(opts.MaxBadRows, 1) // a sample may end inside a row
	}
	spool := flags.Care.NewSpool(plain.Joining())
	defer spool.Close()
	sample, err := plan.Take(ctx, sources, opts, spool, int64(c.SampleSize), int64(c.TotalSize))
	if err != nil {
		return err
	}
	p, err := sample.Estimate(ctx, target)
	if err != nil {
		return err
	}
	p.Judge(versions, flags.Care.AllowEviction)
	p.Reducers = *cmp.Or(flags.Tasks.Partitions, &p.Reducers)
	j := plan.Job{
		Loader: os.Args[0], Scripts: scriptsFolder(), Flags: printableFlags(parsed, flags, p), Paths: c.Paths, Sources: sources,
		Rows: input.Options, Remote: c.Input, NewVersion: !target.InPlace, Reducers: p.Reducers,
	}
	if j.NewVersion && target.Space.Packed() && flags.Dataset.ExpectKeys == 0 {
		j.ExpectKeys = max(p.Keys, 1)
	}
	if p.Commands, err = j.Commands(); err != nil {
		return err
	}
	return c.print(p, console)
}

func (c *planCommand) print(p *plan.Plan, console *report.Console) (err error) {
	if c.JSON {
		err = console.JSON(p)
	} else {
		err = p.Print(console.Out)
	}
	if err == nil && !p.Fits {
		err = fmt.Errorf("the load would not fit on %s: %s", report.Count(int64(len(p.Problems)), "master"), p.Problems[0])
	}
	return err
}

// lookAtDataset sets how the target stores keys, and tells what the dataset's versions take already.
func (c *planCommand) lookAtDataset(ctx context.Context, flags *job.Flags, target *plan.Target, console *report.Console) (v plan.Versions, err error) {
	d := flags.Dataset
	if d.Name == "" {
		return v, nil
	}
	if flags.Incremental() && target.Fleet != nil {
		current, err := flags.FindVersion(ctx, target.Fleet)
		if err == nil {
			target.Space = current.Space
		}
		return v, err
	}
	// Any large number of buckets spreads the keys over the shards as the real one will.
	shape := keyspace.Shape{Type: flags.Rows.Type, Layout: d.Layout, Prefix: flags.Rows.Prefix, Compress: d.Compress}
	if flags.Target.Shards != "" {
		file, err := fleet.ReadShards(flags.Target.Shards)
		if err != nil {
			return v, err
		} else if file.Scheme.Name == "mod" {
			shape.Mod = len(file.Layout.Shards)
		}
	}
	shape.Buckets = keyspace.BucketsFor(1<<26, keyspace.BucketEntries, shape.Mod)
	if target.Space, err = keyspace.New(d.Name, cmp.Or(d.Version, "1"), shape); err != nil || flags.Incremental() {
		return v, err
	}
	var s *registry.Snapshot
	if target.Fleet != nil {
		r, err := flags.Registry(ctx, target.Fleet, console)
		if err == nil {
			s, err = r.Read(ctx)
		}
		if err != nil {
			return v, err
		}
	}
	return plan.VersionsOf(s, int(flags.Replace.Keep), flags.Replace.RetirePrevious), nil
}

// printableFlags are the job's flags from the environment and the command line, as they were typed, but for a password.
func printableFlags(parsed *kong.Context, flags *job.Flags, p *plan.Plan) (given plan.Flags) {
	known := parsed.Flags()
	add := func(flag *kong.Flag, text string) {
		if given = given.With(flag.Name, text); flag.IsBool() {
			given[len(given)-1] = plan.Flag{Name: flag.Name, Value: strconv.FormatBool(flag.Target.Bool()), Switch: true}
		}
	}
	for _, flag := range known {
		for _, name := range flag.Envs {
			if text, set := os.LookupEnv(name); set {
				add(flag, text)
			}
		}
	}
	for args := parsed.Args; len(args) > 0 && args[0] != "--"; args = args[1:] {
		name, text, joined := strings.Cut(args[0], "=")
		if i := slices.IndexFunc(known, func(flag *kong.Flag) bool { return "--"+flag.Name == name }); i >= 0 {
			if !joined && !known[i].IsBool() {
				args, text = args[1:], args[1]
			}
			if earlier := slices.IndexFunc(given, func(f plan.Flag) bool { return f.Name == known[i].Name }); earlier >= 0 && known[i].IsSlice() {
				text = kong.JoinEscaped(known[i].Target.Interface().([]string), ',')
			}
			add(known[i], text)
		}
	}
	given = given.Without("sample-size", "total-size", "input", "json", "dry-run")
	if !slices.ContainsFunc(given, func(f plan.Flag) bool { return f.Name == "redis" }) {
		return given
	}
	if printable, removed := fleet.WithoutPassword(flags.Target.Redis); removed {
		p.Notef("the commands leave the password out: put it in the file %s first", passwordFile)
		return given.With("redis", printable).With("password-file", passwordFile)
	}
	return given
}

// scriptsFolder is beside the binaries' folder, in a checkout as in a release.
func scriptsFolder() string {
	program, _ := os.Executable()
	for _, folder := range []string{"scripts", filepath.Join(program, "../../scripts"), filepath.Join(program, "../scripts")} {
		if _, err := os.Stat(filepath.Join(folder, "shell-load.sh")); err == nil {
			return folder
		}
	}
	return "scripts"
}
