package main

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"shardload/internal/dataset"
	"shardload/internal/dataset/registry"
	"shardload/internal/job"
	"shardload/internal/keyspace"
	"shardload/internal/report"
)

type statusCommand struct {
	JSON bool `name:"json" help:"Print JSON in place of the table."`
}

func (statusCommand) Help() string {
	return `The sizes are those at publishing, or for a version that is loading, those of its receipts so far.

Example:

    loader status --redis 127.0.0.1:7000 --dataset ctr --json`
}

type datasetStatus struct {
	Dataset  string          `json:"dataset"`
	Current  *string         `json:"current"`
	Versions []versionStatus `json:"versions"`
}

type versionStatus struct {
	Version string `json:"version"`
	State   string `json:"state"`
	keyspace.Shape
	Rows       int64     `json:"rows"`
	Keys       int64     `json:"keys"`
	Bytes      int64     `json:"bytes,omitempty"`
	Begun      time.Time `json:"begun"`
	Published  time.Time `json:"published,omitzero"`
	Writers    int       `json:"writers"`
	Partitions int       `json:"partitions,omitempty"`
	Missing    []int     `json:"missing_partitions,omitempty"`
}

func (c *statusCommand) Run(ctx context.Context, flags *job.Flags, console *report.Console) error {
	return withRegistry(ctx, flags, console, func(n night) error {
		s, err := n.registry.Read(ctx)
		if err != nil {
			return err
		}
		status := datasetStatus{Dataset: flags.Dataset.Name, Versions: []versionStatus{}}
		if s.Current != nil {
			status.Current = &s.Current.Label
		}
		for _, v := range s.Versions() {
			tally := registry.Tally{Size: v.Size}
			if v.State == dataset.Loading {
				if tally, err = n.registry.Tally(ctx, v); err != nil {
					return err
				}
			}
			status.Versions = append(status.Versions, versionStatus{
				Version: v.Label, State: stateOf(s, v), Shape: v.Shape, Rows: tally.Rows, Keys: tally.Keys, Bytes: tally.Bytes,
				Begun: timeOf(v.Begun), Published: timeOf(v.Published),
				Writers: s.Writers(v), Partitions: tally.Partitions, Missing: tally.Missing,
			})
		}
		if c.JSON {
			return console.JSON(status)
		}
		return status.print(console)
	})
}

func stateOf(s *registry.Snapshot, v *dataset.Version) string {
	switch {
	case v == s.Current:
		return "current"
	case s.RollbackSteps(v) > 0:
		return "previous"
	case v.State == dataset.Published:
		return "rolled-back"
	case v.State == dataset.Loading && !s.Awaited(v) && s.Writers(v) == 0:
		return "abandoned"
	}
	return string(v.State)
}

func timeOf(milliseconds int64) time.Time {
	if milliseconds == 0 {
		return time.Time{}
	}
	return time.Unix(milliseconds/1000, 0).UTC()
}

func (d datasetStatus) print(console *report.Console) error {
	if len(d.Versions) == 0 {
		console.Notef("dataset %s has no versions", d.Dataset)
		return nil
	}
	table := tabwriter.NewWriter(console.Out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "VERSION\tSTATE\tSTORED AS\tKEYS\tROWS\tMEMORY\tBEGUN\tPUBLISHED") // Flush reports the error
	for _, v := range d.Versions {
		stored, memory, published := []string{v.Type.String()}, "-", "-"
		if v.Packed() {
			stored = append(stored, v.Layout)
		}
		if v.Compress != "" {
			stored = append(stored, v.Compress)
		}
		if v.Bytes > 0 {
			memory = humanize.IBytes(uint64(v.Bytes))
		}
		if !v.Published.IsZero() {
			published = v.Published.Format(time.RFC3339)
		} else if v.Partitions > 0 {
			published = fmt.Sprintf("no: %d of %d receipts", v.Partitions-len(v.Missing), v.Partitions)
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", v.Version, v.State, strings.Join(stored, ","),
			humanize.Comma(v.Keys), humanize.Comma(v.Rows), memory, v.Begun.Format(time.RFC3339), published)
	}
	return table.Flush()
}
