package job

import (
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
	Push      string   `enum:"tail,head" default:"tail" placeholder:"END" help:"Where a list's later rows go: tail (the default) or head."`
	TTL       Duration `name:"ttl" placeholder:"TIME" help:"Time to live of keys whose rows give none, as in 36h, 7d or 3600 (seconds)."`
	TTLJitter Duration `name:"ttl-jitter" placeholder:"TIME" help:"Add up to this much to each key's TTL, so that they do not all expire at once."`
	Mode      string   `enum:"replace,merge,remove" default:"replace" placeholder:"MODE" help:"replace each key (the default), merge the rows into it, or remove what the rows name."`
	Notify    string   `placeholder:"CHANNEL" help:"Publish the receipt on this channel once the load is confirmed."`
	DryRun    bool     `help:"Read and check all input and show the first keys, but connect to nothing."`
}

// WriteOptions gives the writer's options.
func (f *Flags) WriteOptions() (write.Options, error) {
	w := f.Writes
	opts := write.Options{
		Options: encode.Options{Type: f.StoredType(), PushHead: w.Push == "head"},
		Expiry:  value.Expiry{Default: w.TTL.Duration, Jitter: w.TTLJitter.Duration},
	}
	if w.TTL.Given && w.TTL.Duration < time.Millisecond {
		return opts, fault.Usagef("--ttl must be at least 1ms (leave it out for keys that never expire)")
	}
	if w.TTLJitter.Duration > 0 && !w.TTL.Given && f.Rows.TTLColumn == "" {
		return opts, fault.Usagef("--ttl-jitter needs --ttl or --ttl-column")
	}
	return opts, f.Care.apply(&opts)
}

// Joining says how the rows of one key are joined.
func (f *Flags) Joining() group.Joining { return group.Joining{Type: f.StoredType()} }

// NeedsWholeKeys reports whether the result would be wrong if a key's rows were written in two parts.
func (f *Flags) NeedsWholeKeys() bool { return f.StoredType() != value.String && !f.Incremental() }

// Incremental reports whether the load changes keys, as opposed to replacing them.
func (f *Flags) Incremental() bool { return f.Writes.Mode != "replace" }

// CheckPlainRows refuses flags that reducer can honour only on routed lines.
func (f *Flags) CheckPlainRows() error {
	if f.Incremental() {
		return fault.Usagef("--mode %s is not available", f.Writes.Mode)
	}
	return nil
}

// adjustRows tells the reader what the mode needs.
func (w WriteFlags) adjustRows(opts *row.Options) { opts.Remove = w.Mode == "remove" }
