// Package dataset reads which version of a dataset is current, and how a version is stored.
// It is all that a reader needs. Package registry, below it, makes the changes.
//
//	shardload:{NAME}:current    string: the label of the version that readers use
//	shardload:{NAME}:registry   hash: the field "version:LABEL" is that version's Record, as JSON
//	shardload:NAME              channel: the new label, at each switch
package dataset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"shardload/internal/keyspace"
)

// Format is the version of the stored format.
const Format = 1

// CurrentLabel stands for whichever version is current. No version has this label.
const CurrentLabel = "current"

// VersionField starts the field of a version's record in the registry.
const VersionField = "version:"

// ErrNotFound is wrapped by the error for a dataset with no current version, or a version that is not there.
var ErrNotFound = errors.New("not found")

// OwnKey names one of the keys that describe a dataset. They share a slot.
func OwnKey(name, part string) string { return "shardload:{" + name + "}:" + part }

// PointerKey holds the label of the current version.
func PointerKey(name string) string { return OwnKey(name, "current") }

// RegistryKey holds the records of all versions.
func RegistryKey(name string) string { return OwnKey(name, "registry") }

// Channel announces each switch with the new label.
func Channel(name string) string { return "shardload:" + name }

// State is how far a version has come.
type State string

// The states, in order.
const (
	Loading   State = "loading"   // begun, and open to tasks
	Published State = "published" // is or was current
	Retiring  State = "retiring"  // its keys are being removed
	Retired   State = "retired"   // removed, but a task that never signed off may yet write
)

// Record is what the registry knows of a version. Times are the server's, in Unix milliseconds.
type Record struct {
	Format int `json:"format"`
	keyspace.Shape
	State  State `json:"state"`
	Serial int64 `json:"serial"` // orders versions by when they were begun, and is never used twice

	Job        bool   `json:"job,omitempty"` // begun for tasks that come later, not by the process that loads it
	ExpectRows *int64 `json:"expect_rows,omitempty"`

	Begun     int64 `json:"begun"`
	Published int64 `json:"published,omitempty"` // when it first became current
	Left      int64 `json:"left,omitempty"`      // when it last ceased to be current

	Size
}

// Size is what a version held when it was published.
type Size struct {
	Rows    int64 `json:"rows,omitempty"`
	Keys    int64 `json:"keys,omitempty"`    // users' keys, also if packed
	Entries int64 `json:"entries,omitempty"` // in all collections
	Bytes   int64 `json:"bytes,omitempty"`   // of memory on all masters, estimated from a sample
}

// Version is one version of a dataset.
type Version struct {
	Dataset string `json:"-"`
	Label   string `json:"version"`
	Record
	Space *keyspace.Space `json:"-"` // finds its keys
}

// String names the version in a message.
func (v *Version) String() string { return "version " + v.Label + " of dataset " + v.Dataset }

// Parse reads a record as the registry holds it.
func Parse(name, label, record string) (*Version, error) {
	v := &Version{Dataset: name, Label: label}
	err := json.Unmarshal([]byte(record), &v.Record)
	if err == nil && v.Format != Format {
		err = fmt.Errorf("it has format %d, and this program knows only %d", v.Format, Format)
	}
	if err == nil {
		v.Space, err = keyspace.New(name, label, v.Shape)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the record of %v: %w", v, err)
	}
	return v, nil
}

// Current is the label of the current version. Ask the fleet's Home, or a replica of it.
func Current(ctx context.Context, home redis.Cmdable, name string) (string, error) {
	label, err := home.Get(ctx, PointerKey(name)).Result()
	if errors.Is(err, redis.Nil) {
		return "", fmt.Errorf("dataset %s: %w: no version of it has been published here", name, ErrNotFound)
	}
	return label, err
}

// Find reads the version with this label, which may be CurrentLabel. One that is being retired is not found.
// A label can be used again once it is retired, so do not keep records across switches.
func Find(ctx context.Context, home redis.Cmdable, name, label string) (_ *Version, err error) {
	if label == CurrentLabel {
		if label, err = Current(ctx, home, name); err != nil {
			return nil, err
		}
	}
	record, err := home.HGet(ctx, RegistryKey(name), VersionField+label).Result()
	if errors.Is(err, redis.Nil) {
		return nil, Missing(name, label)
	} else if err != nil {
		return nil, err
	}
	v, err := Parse(name, label, record)
	if err == nil && !v.Exists() {
		return nil, Missing(name, label)
	}
	return v, err
}

// Exists reports whether there is such a version, and its keys have not begun to go. v may be nil.
func (v *Version) Exists() bool { return v != nil && (v.State == Loading || v.State == Published) }

// Missing is the error for a version that does not exist.
func Missing(name, label string) error {
	return fmt.Errorf(`version %s of dataset %s: %w: it was never begun, or has been retired ("loader status" lists the versions)`,
		label, name, ErrNotFound)
}
