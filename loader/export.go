package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/alecthomas/kong"

	"shardload/internal/dataset"
	"shardload/internal/export"
	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/job"
	"shardload/internal/report"
	"shardload/internal/row"
	"shardload/internal/row/codec"
)

type exportCommand struct {
	Output     string `short:"o" placeholder:"PATH" help:"File to write, or a folder/ for a file of each type. By default, stdout."`
	Codec      string `enum:",gzip,zstd,snappy" default:"" placeholder:"NAME" help:"Compress the output with gzip, zstd or snappy. By default its ending decides: .gz, .zst or .sz."`
	NoTTL      bool   `name:"no-ttl" help:"Leave TTLs out."`
	OnReplicas bool   `help:"Read one replica of each shard, in place of the masters."`
}

func (exportCommand) Help() string {
	return `Rows are CSV, which holds any bytes and TTLs, or with --format tsv the default row form. Keys keep
their prefix. The command that loads the rows back is printed on stderr.

Examples:

    loader export --redis 127.0.0.1:7000 --dataset ctr --output ctr.csv.zst
    loader export --redis 127.0.0.1:6379 --prefix user: --output backup/
    loader export --redis 127.0.0.1:6379 --prefix user: --type hash --format tsv | sort`
}

func (c *exportCommand) Run(ctx context.Context, parsed *kong.Context, flags *job.Flags, console *report.Console) error {
	began := time.Now()
	opts, err := c.options(flags)
	if err != nil {
		return err
	}
	if opts.Stream = console.Out; typeGiven(parsed) {
		opts.Only = &flags.Rows.Type
	}
	servers, version, err := openData(ctx, flags)
	if err != nil {
		return err
	}
	defer servers.Close()
	where := "under " + fault.Quote(flags.Rows.Prefix)
	if version != nil {
		opts.Space, where = version.Space, "of "+version.String()
		opts.NoTTL = c.NoTTL || version.Packed() // whose keys take one --ttl for all
		opts.Vouch = func() error { return stillThere(ctx, servers, version) }
	} else if flags.Rows.Prefix == "" {
		where = "in the database"
	}
	stop := console.Show(report.Phase{Name: "exporting", Unit: "keys", Done: opts.Exported.Load})
	totals, err := export.Run(ctx, servers, opts)
	stop()
	for _, name := range slices.Sorted(maps.Keys(totals.LeftOut)) {
		console.Notef("left out %s, since --type is %s", report.Count(totals.LeftOut[name], name+" key"), flags.Rows.Type)
	}
	if errors.Is(err, export.ErrNoKeys) {
		return fmt.Errorf("%w %s, so nothing was written", err, where)
	} else if err != nil {
		return err
	}
	console.Notef("exported %s %s in %.2fs; to load them back:", report.Count(opts.Exported.Load(), "key"), where, time.Since(began).Seconds())
	slices.SortFunc(totals.Files, func(a, b *export.File) int { return cmp.Compare(a.Type, b.Type) })
	for _, file := range totals.Files {
		_, _ = fmt.Fprintln(console.Err, "   ", shellLine(c.loadBack(flags.Target, version, opts.Form, file)))
	}
	return nil
}

// options settles the format and codec from the flags, or else from the output's name as a load would.
func (c *exportCommand) options(flags *job.Flags) (export.Options, error) {
	opts := export.Options{
		Scan: scanOptions(flags, flags.Rows.Prefix), Codec: c.Codec, Exported: new(atomic.Int64),
		Format: flags.Rows.Format, Encoding: flags.Rows.Encoding, NoTTL: c.NoTTL,
	}
	if c.OnReplicas {
		opts.Scan.Replica = 1
	}
	if c.Output != "-" {
		opts.Path = c.Output
	}
	info, err := os.Stat(opts.Path)
	if opts.Folder = err == nil && info.IsDir() || strings.HasSuffix(opts.Path, "/"); !opts.Folder {
		plain := codec.TrimEnding(opts.Path)
		ending := strings.ToLower(opts.Path[len(plain):])
		for name, known := range export.Endings {
			if opts.Codec == "" && ending == known {
				opts.Codec = name
			}
		}
		if ending != "" && ending != export.Endings[opts.Codec] {
			return opts, fault.Usagef("--output ends in %s: wanted .gz, .zst or .sz, to agree with any --codec", ending)
		}
		switch named := strings.TrimPrefix(strings.ToLower(filepath.Ext(plain)), "."); named {
		case row.TSV, row.JSONL, row.Parquet, "json", "ndjson":
			opts.Format = cmp.Or(opts.Format, named)
		}
	}
	if opts.Format = cmp.Or(opts.Format, row.CSV); opts.Format != row.CSV && opts.Format != row.TSV {
		return opts, fault.Usagef("export writes csv or tsv, not %s", fault.Quote(opts.Format))
	}
	return opts, nil
}

// typeGiven tells --type string from the default.
func typeGiven(parsed *kong.Context) bool {
	return os.Getenv("SHARDLOAD_TYPE") != "" ||
		slices.ContainsFunc(parsed.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == "type" })
}

// stillThere fails if a version's keys have begun to go.
func stillThere(ctx context.Context, servers *fleet.Fleet, version *dataset.Version) error {
	now, err := dataset.Find(ctx, servers.Home(), version.Dataset, version.Label)
	if errors.Is(err, dataset.ErrNotFound) || err == nil && now.Serial != version.Serial {
		return fmt.Errorf("%v was retired during the export", version)
	}
	return err
}

// loadBack is the command that puts a file's rows where they came from.
func (c *exportCommand) loadBack(target job.TargetFlags, version *dataset.Version, form export.Form, file *export.File) []string {
	words := []string{"loader", "load"}
	add := func(flag, text string) {
		if text != "" {
			words = append(words, flag, text)
		}
	}
	if target.Redis != "" {
		addresses, _ := fleet.WithoutPassword(target.Redis)
		add("--redis", addresses)
	}
	add("--sentinel", target.Sentinel)
	add("--shards", target.Shards)
	add("--password-file", target.PasswordFile)
	add("--tls-ca", target.TLSCA)
	add("--tls-cert", target.TLSCert)
	add("--tls-key", target.TLSKey)
	add("--tls-server-name", target.TLSServerName)
	if version != nil {
		add("--dataset", version.Dataset)
		add("--layout", version.Layout)
		add("--compress", version.Compress)
		add("--expect-rows", strconv.FormatInt(file.Rows, 10))
		if version.Packed() && file.LongestTTL > 0 && !c.NoTTL {
			add("--ttl", strconv.FormatInt((file.LongestTTL+999)/1000, 10))
		}
	}
	path := cmp.Or(file.Path, "-")
	if strings.HasPrefix(file.Path, "-") {
		path = "./" + path
	}
	return append(append(words, form.LoadFlags(file.Type)...), path)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellLine(words []string) string {
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
