package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"

	"shardload/internal/export"
	"shardload/internal/fault"
	"shardload/internal/job"
	"shardload/internal/readback"
	"shardload/internal/report"
)

type getCommand struct {
	Key string `arg:"" help:"The key as readers name it. Any --prefix is put before it."`
}

func (getCommand) Help() string {
	return `A string prints as it is. A collection prints a line for each entry: field and value, score and
member, or the member or element alone. Exit status 1 means that there is no such key.

Examples:

    loader get --redis 127.0.0.1:7000 --dataset ctr user:42
    loader get --redis 127.0.0.1:7000 --dataset ctr --dataset-version 2026-12-30 --encoding hex user:42`
}

func (c *getCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	servers, version, err := openData(ctx, flags)
	if err != nil {
		return err
	}
	defer servers.Close()
	key := []byte(flags.Rows.Prefix + c.Key)
	if err := servers.CheckKey(key); err != nil {
		return fault.Usagef("%w", err)
	}
	stored, absence := key, fmt.Errorf("there is no key %s", fault.Quote(key))
	opts, unpacker := readback.Options{RetryFor: flags.Care.RetryFor.Duration}, readback.Unpacker{}
	if version != nil {
		unpacker.Space, opts.Type = version.Space, version.StoredType()
		stored, absence = version.Space.AppendKey(nil, key), fmt.Errorf("%w in %v", absence, version)
		if !bytes.HasPrefix(key, []byte(version.Prefix)) {
			absence = fmt.Errorf("%w, whose keys start with %s", absence, fault.Quote(version.Prefix))
		}
	}
	reader, out := readback.New(servers, opts), bufio.NewWriter(console.Out)
	defer reader.Close()
	err = reader.Read(ctx, [][]byte{stored}, func(_ int, found readback.Found) error {
		switch {
		case found.Missing:
			return nil
		case found.Unread != "":
			return fmt.Errorf("key %s is a %s, which get cannot print", fault.Quote(key), found.Unread)
		}
		return unpacker.Each(found, func(v readback.Found) error {
			if !bytes.Equal(v.Key, key) {
				return nil
			}
			absence = nil
			return printEntries(out, v, flags.Rows.Encoding)
		})
	})
	if err != nil {
		return err
	}
	return absence
}

func printEntries(out *bufio.Writer, v readback.Found, encoding string) error {
	_ = export.EachEntry(v, func(first, content []byte) error { // Flush has any error
		if first != nil {
			_, _ = fmt.Fprintf(out, "%s\t", first)
		}
		_, err := fmt.Fprintf(out, "%s\n", export.Encode(encoding, content))
		return err
	})
	return out.Flush()
}
