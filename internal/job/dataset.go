package job

import (
	"cmp"
	"context"
	"fmt"
	"unicode/utf8"

	"shardload/internal/dataset"
	"shardload/internal/dataset/registry"
	"shardload/internal/encode"
	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/keyspace"
	"shardload/internal/report"
	"shardload/internal/value"
)

// DatasetFlags say which version of which dataset a job writes, and how it is laid out.
type DatasetFlags struct {
	Name       string `name:"dataset" placeholder:"NAME" help:"Work on a version of this dataset, in place of plain keys."`
	Version    string `name:"dataset-version" placeholder:"LABEL" help:"The version: what \"loader begin\" printed, a label of your own such as a date, or current."`
	Layout     string `default:"keys" placeholder:"LAYOUT" help:"keys (the default), or packed: strings as fields of small hashes, in about a third of the memory."`
	Compress   string `placeholder:"CODEC" help:"Compress each string value of a dataset with zstd or snappy."`
	ExpectRows *int64 `placeholder:"N" help:"Fail unless the whole job has exactly N rows, so that input that was cut off is noticed."`
	ExpectKeys int64  `placeholder:"N" help:"About how many keys the version will have. It sizes the buckets of --layout packed."`
}

// nextLabel stands in a dry run for a version that has no label yet.
const nextLabel = "next"

// StoredType is the type of the keys that a load writes.
func (f *Flags) StoredType() value.Type {
	return keyspace.Shape{Type: f.Rows.Type, Layout: f.Dataset.Layout}.StoredType()
}

// CheckNames refuses a --dataset that is missing or malformed, and a malformed --dataset-version.
func (d DatasetFlags) CheckNames() error {
	if d.Name == "" {
		return fault.Usagef("name the dataset with --dataset")
	}
	if err := keyspace.CheckName(d.Name); err != nil {
		return fault.Usagef("--dataset %w", err)
	}
	if err := keyspace.CheckName(cmp.Or(d.Version, dataset.CurrentLabel)); err != nil {
		return fault.Usagef("--dataset-version %w", err)
	}
	return nil
}

// FindVersion reads the record of the version that the flags name, which by default is the current one.
func (f *Flags) FindVersion(ctx context.Context, servers *fleet.Fleet) (*dataset.Version, error) {
	if err := f.Dataset.CheckNames(); err != nil {
		return nil, err
	}
	return dataset.Find(ctx, servers.Home(), f.Dataset.Name, cmp.Or(f.Dataset.Version, dataset.CurrentLabel))
}

// Registry is the dataset's, within the limits that the flags set.
func (f *Flags) Registry(ctx context.Context, servers *fleet.Fleet, console *report.Console) (*registry.Registry, error) {
	return registry.Open(ctx, servers, f.Dataset.Name, registry.Options{
		RetryFor: f.Care.RetryFor.Duration, MinReplicas: f.Care.MinReplicas, MaxRate: f.Care.MaxRate,
		TempDir: f.Care.TempDir, Notef: console.Notef, OnUnchecked: console.CannotCheck,
	})
}

// CheckDataset refuses the dataset flags that no job could use.
func (f *Flags) CheckDataset() error {
	d, shape := f.Dataset, f.shape()
	switch {
	case shape.Layout != keyspace.Keys && !shape.Packed():
		return fault.Usagef("--layout %s is neither keys nor packed", fault.Quote(d.Layout))
	case d.Compress != "" && d.Compress != keyspace.Zstd && d.Compress != keyspace.Snappy:
		return fault.Usagef("--compress %s is neither zstd nor snappy", fault.Quote(d.Compress))
	case d.ExpectKeys < 0 || d.ExpectRows != nil && *d.ExpectRows < 0:
		return fault.Usagef("--expect-keys and --expect-rows must be 0 or more")
	case d.Name == "" && d.Version == "" && (shape.Packed() || d.Compress != ""):
		return fault.Usagef("--layout packed and --compress need --dataset, whose record tells readers how to decode")
	case d.Name == "" && d.Version == "":
		return nil
	case shape.Type != value.String && (shape.Packed() || d.Compress != ""):
		return fault.Usagef("--layout packed and --compress are for strings, and --type is %s", shape.Type)
	case d.Compress != "" && f.Writes.Combine != value.Last && f.Writes.Combine != value.First:
		return fault.Usagef("--combine %s needs numbers, and --compress stores bytes (leave one of them out)", f.Writes.Combine)
	case shape.Packed() && (f.Rows.TTLColumn != "" || f.Writes.TTL.Given && f.Incremental()):
		return fault.Usagef("packed keys share their bucket's TTL, so they cannot be given one each (use --layout keys)")
	case !utf8.ValidString(shape.Prefix):
		return fault.Usagef("a dataset's --prefix must be UTF-8 text")
	case f.Incremental() && d.Version != dataset.CurrentLabel:
		return fault.Usagef("--mode %s changes the version that readers are using: say so with --dataset-version current", f.Writes.Mode)
	case !f.Incremental() && d.Version == dataset.CurrentLabel:
		return fault.Usagef("--dataset-version current is for --mode merge and remove: a whole load goes into a new version")
	}
	return d.CheckNames()
}

// shape is what the flags say of the version, but for its buckets.
func (f *Flags) shape() keyspace.Shape {
	return keyspace.Shape{Type: f.Rows.Type, Layout: cmp.Or(f.Dataset.Layout, keyspace.Keys), Prefix: f.Rows.Prefix, Compress: f.Dataset.Compress}
}

// checkShape refuses flags under which rows would not be stored as v's record says.
func (f *Flags) checkShape(v *dataset.Version) error {
	given := f.shape()
	if f.Writes.mode() == encode.Remove && given.Type == value.String {
		given.Type = v.Type // drops whole keys
	}
	for _, flag := range []struct{ name, given, recorded string }{
		{"type", given.Type.String(), v.Type.String()},
		{"layout", given.Layout, v.Layout},
		{"prefix", given.Prefix, v.Prefix},
		{"compress", given.Compress, v.Compress},
	} {
		if flag.given != flag.recorded {
			return fault.Usagef("--%s is %s, but %v was begun with %s (give \"loader begin\" and every task the same flags)",
				flag.name, fault.Quote(flag.given), v, fault.Quote(flag.recorded))
		}
	}
	return nil
}

// askForVersion reads the record of the version over a connection of its own.
func (f *Flags) askForVersion() (*dataset.Version, error) {
	ctx := context.Background() // every step has a time limit
	servers, err := f.Target.Open(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading how dataset %s is stored: %w", f.Dataset.Name, err)
	}
	defer servers.Close()
	return f.FindVersion(ctx, servers)
}

// adoptCurrent fills the flags in from the current version, for a merge or a removal.
func (f *Flags) adoptCurrent() (*dataset.Version, error) {
	v, err := f.askForVersion()
	if err != nil {
		return nil, err
	}
	if v.Packed() {
		f.Dataset.Layout = v.Layout
	}
	f.Rows.Prefix, f.Dataset.Compress = cmp.Or(f.Rows.Prefix, v.Prefix), cmp.Or(f.Dataset.Compress, v.Compress)
	return v, cmp.Or(f.checkShape(v), f.CheckDataset())
}

// prepareDataset checks the dataset flags of a load, and gives the version that a merge or a removal changes.
func (f *Flags) prepareDataset(beginsVersion bool) (live *dataset.Version, err error) {
	switch err := f.CheckDataset(); {
	case err != nil || f.Dataset.Name == "":
		return nil, err
	case f.Incremental() && (f.Target.Given() || !f.Writes.DryRun):
		return f.adoptCurrent()
	case f.Dataset.Version == "" && !beginsVersion:
		return nil, fault.Usagef("--dataset needs --dataset-version, which \"loader begin\" prints")
	}
	return nil, nil
}
