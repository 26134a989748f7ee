package encode

import (
	"slices"
	"time"

	"shardload/internal/value"
)

// Mode is what a value does to its key.
type Mode uint8

// The modes.
const (
	Replace Mode = iota // a value with no entries deletes its key
	Merge
	Remove // entries have one element; a string has none
	Trim   // values have no entries, and each drops up to TrimStep that are outside Bounds
)

func (m Mode) String() string { return [...]string{"replace", "merge", "remove", "trim"}[m] }

// Options says what to store.
type Options struct {
	Type     value.Type
	Mode     Mode
	PushHead bool // a list's later rows go in front

	// These apply to what is stored already. Repeats within a value must have been combined, unless by Last.
	Combine    value.Combine
	Bounds     value.Bounds
	FromNewest bool // of equal list elements, Remove takes the newest

	// LoadID names the records of what was applied, where Once holds. They last for KeepRecords.
	LoadID      string
	KeepRecords time.Duration
}

// Once reports whether applying a value twice would differ from applying it once.
func (o *Options) Once() bool {
	switch {
	case o.Mode == Replace || o.Mode == Trim:
		return false
	case o.Type == value.List || o.Combine == value.Sum:
		return true
	}
	// A member that was trimmed for its stored score would come back with the row's.
	return o.Bounds.Any() && (o.Combine == value.First || o.Combine == value.Min)
}

// NeedsScript reports whether no plain commands do the same.
func (o *Options) NeedsScript() bool {
	return o.Once() || o.Mode == Trim || o.Mode == Merge && o.Combine != value.Last && o.Type != value.ZSet
}

// Shape is the type whose entries look and fold like those of a value.
func (o *Options) Shape() value.Type {
	if o.Mode == Remove && o.Type != value.List {
		return value.Set
	}
	return o.Type
}

// Arrange folds v into f, in the order in which the server will hold it. It returns a zset's scores.
func (o *Options) Arrange(f *value.Folder, v value.Value) (scores []float64) {
	f.Fold(o.Shape(), v)
	if o.Shape() == value.ZSet {
		return f.SortByScore()
	}
	if o.Type == value.List && o.PushHead && o.Mode == Replace {
		slices.Reverse(f.Entries)
	}
	return nil
}
