package job

import (
	"cmp"
	"context"

	"shardload/internal/dataset"
	"shardload/internal/fault"
	"shardload/internal/fleet"
	"shardload/internal/keyspace"
	"shardload/internal/value"
)

// DatasetFlags say which version of which dataset a job writes, and how it is laid out.
type DatasetFlags struct {
	Name       string `name:"dataset" placeholder:"NAME" help:"Work on a version of this dataset, in place of plain keys."`
	Version    string `name:"dataset-version" placeholder:"LABEL" help:"The version: what \"loader begin\" printed, a label of your own such as a date, or current."`
	Layout     string `placeholder:"LAYOUT" help:"keys (the default), or packed: strings as fields of small hashes, in about a third of the memory."`
	Compress   string `placeholder:"CODEC" help:"Compress each string value of a dataset with zstd or snappy."`
	ExpectRows *int64 `placeholder:"N" help:"Fail unless the whole job has exactly N rows, so that input that was cut off is noticed."`
	ExpectKeys int64  `placeholder:"N" help:"About how many keys the version will have. It sizes the buckets of --layout packed."`
}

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
