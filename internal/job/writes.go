package job

import (
	"math"
	"regexp"
	"time"

	"shardload/internal/encode"
	"shardload/internal/fault"
	"shardload/internal/group"
	"shardload/internal/row"
	"shardload/internal/value"
	"shardload/internal/write"
)

// WriteFlags say what a load does to the keys.
type WriteFlags struct {
	Mode      string        `enum:"replace,merge,remove" default:"replace" placeholder:"MODE" help:"replace each key (the default), merge the rows into it, or remove what the rows name."`
	Combine   value.Combine `default:"last" placeholder:"HOW" help:"What a repeated string, field or score keeps: last (the default), first, sum, min or max. A merge counts the stored one too."`
	TTL       Duration      `name:"ttl" placeholder:"TIME" help:"Time to live of keys whose rows give none, as in 36h, 7d or 3600 (seconds)."`
	TTLJitter Duration      `name:"ttl-jitter" placeholder:"TIME" help:"Add up to this much to each key's TTL, so that they do not all expire at once."`
	Push      string        `enum:"tail,head" default:"tail" placeholder:"END" help:"Where a list's later rows go: tail (the default) or head."`
	From      string        `enum:"oldest,newest" default:"oldest" placeholder:"WHICH" help:"Which of a list's equal elements --mode remove takes: oldest (the default) or newest."`
	MaxLen    *int          `placeholder:"N" help:"Keep only a zset's N highest scores, or a list's N newest elements."`
	MinScore  *float64      `placeholder:"X" help:"Drop a zset's members whose score is below X."`
	LoadID    string        `name:"load-id" placeholder:"ID" help:"Name of this input, such as its hour. Appends, sums and list removals need it to apply only once."`
	LoadIDTTL Duration      `name:"load-id-ttl" default:"48h" placeholder:"TIME" help:"How long the servers remember a --load-id (48h)."`
	Notify    string        `placeholder:"CHANNEL" help:"Publish the receipt on this channel once the load is confirmed."`
	DryRun    bool          `help:"Read and check all input and show the first keys, but write nothing."`
}

var loadIDForm = regexp.MustCompile(`^[A-Za-z0-9_.:+/-]{1,128}$`)

// WriteOptions gives the writer's options.
func (f *Flags) WriteOptions() (write.Options, error) {
	w := f.Writes
	opts := write.Options{Options: f.encoding(), Expiry: value.Expiry{Default: w.TTL.Duration, Jitter: w.TTLJitter.Duration}}
	if err := f.checkWrites(); err != nil {
		return opts, err
	}
	return opts, f.Care.apply(&opts)
}

func (w WriteFlags) mode() encode.Mode {
	return map[string]encode.Mode{"merge": encode.Merge, "remove": encode.Remove}[w.Mode]
}

func (f *Flags) encoding() encode.Options {
	w := f.Writes
	opts := encode.Options{
		Type: f.StoredType(), Mode: w.mode(), Combine: w.Combine, PushHead: w.Push == "head", FromNewest: w.From == "newest",
		Bounds: value.Bounds{MinScore: w.MinScore}, LoadID: w.LoadID, KeepRecords: w.LoadIDTTL.Duration,
	}
	if w.MaxLen != nil {
		opts.Bounds.MaxLen = *w.MaxLen
	}
	return opts
}

func (f *Flags) checkWrites() error {
	w, t, opts := f.Writes, f.Rows.Type, f.encoding()
	expires := w.TTL.Given || f.Rows.TTLColumn != ""
	switch {
	case w.TTL.Given && w.TTL.Duration < time.Millisecond:
		return fault.Usagef("--ttl must be at least 1ms (leave it out for keys that never expire)")
	case w.TTLJitter.Duration > 0 && !expires:
		return fault.Usagef("--ttl-jitter needs --ttl or --ttl-column")
	case w.mode() == encode.Remove && (expires || w.Combine != value.Last || w.MaxLen != nil || w.MinScore != nil):
		return fault.Usagef("--mode remove only takes out what the rows name, so leave out the TTL flags, --combine, --max-len and --min-score")
	case w.Combine != value.Last && (t == value.Set || t == value.List):
		return fault.Usagef("--combine folds strings, hash fields and scores, and a %s has none", t)
	case w.MaxLen != nil && t != value.ZSet && t != value.List:
		return fault.Usagef("--max-len needs --type zset or --type list")
	case w.MaxLen != nil && *w.MaxLen < 1:
		return fault.Usagef("--max-len must be at least 1")
	case w.MinScore != nil && (t != value.ZSet || math.IsNaN(*w.MinScore)):
		return fault.Usagef("--min-score needs --type zset and a number")
	case w.LoadID != "" && !loadIDForm.MatchString(w.LoadID):
		return fault.Usagef("--load-id %s may have only letters, digits and _.:+/- and at most 128 of them", fault.Quote(w.LoadID))
	case opts.Once() && w.LoadID == "" && !w.DryRun:
		return fault.Usagef("%s would apply twice if the job ran again, so it needs --load-id with a name for this input, as in --load-id clicks-2027-01-02T08", f.change())
	case opts.Once() && opts.KeepRecords < max(f.Care.RetryFor.Duration, time.Second):
		return fault.Usagef("--load-id-ttl must be at least --retry-for, or a retry could apply twice")
	}
	return nil
}

// change names a change that must apply only once.
func (f *Flags) change() string {
	switch {
	case f.Writes.mode() == encode.Remove:
		return "removing from a list"
	case f.Rows.Type == value.List:
		return "appending to a list"
	}
	return "merging with --combine " + f.Writes.Combine.String()
}

// Joining says how the rows of one key are joined.
func (f *Flags) Joining() group.Joining {
	opts := f.encoding()
	joining := group.Joining{Type: opts.Shape(), Combine: opts.Combine}
	// A merge cannot drop a zset's rows: a low one may be lowering a stored score.
	if opts.Mode == encode.Replace || opts.Type == value.List {
		joining.Bounds = opts.Bounds
	}
	return joining
}

// NeedsWholeKeys reports whether the result could be wrong if a key's rows were written in two parts.
func (f *Flags) NeedsWholeKeys() bool {
	opts := f.encoding()
	if opts.Mode == encode.Replace {
		return opts.Type != value.String || opts.Combine != value.Last
	}
	// A score that a later part lowers may have pushed another member out meanwhile.
	return opts.Once() || opts.Bounds.MaxLen > 0 && opts.Combine != value.Max
}

// Incremental reports whether the load changes keys, as opposed to replacing them.
func (f *Flags) Incremental() bool { return f.Writes.mode() != encode.Replace }

// CheckPlainRows refuses flags that reducer can honour only on routed lines.
func (f *Flags) CheckPlainRows() error {
	if opts := f.encoding(); opts.Once() {
		return fault.Usagef("%s needs each key's rows whole, and plain rows cannot show that they are: "+
			"use \"loader load\", or put the partitioner before reducer", f.change())
	}
	return nil
}

// adjustRows tells the reader what the mode needs.
func (w WriteFlags) adjustRows(opts *row.Options) {
	opts.Remove = w.mode() == encode.Remove
	opts.Numeric = w.Combine.Numeric() && (opts.Type == value.String || opts.Type == value.Hash)
}
