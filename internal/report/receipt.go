package report

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Receipt says what a load did. docs/loading.md explains each field.
type Receipt struct {
	Complete  bool     `json:"complete"`
	DryRun    bool     `json:"dry_run,omitempty"`
	Rows      int64    `json:"rows"`
	Keys      int64    `json:"keys"`
	Rejected  int64    `json:"rejected"`
	Empty     int64    `json:"empty"`
	Seconds   float64  `json:"seconds"`
	Replicas  int      `json:"replicas"`
	Resent    int64    `json:"resent"`
	Unchecked []string `json:"unchecked"`

	Dataset   string `json:"dataset,omitempty"`
	Version   string `json:"version,omitempty"`
	Buckets   int64  `json:"buckets,omitempty"`
	Published bool   `json:"published,omitempty"`
}

// String is the receipt as a sentence.
func (r Receipt) String() string {
	var text strings.Builder
	switch {
	case !r.Complete:
		fmt.Fprintf(&text, "stopped with %s confirmed, after reading %s", Count(r.Keys, "key"), Count(r.Rows, "row"))
	case r.DryRun:
		fmt.Fprintf(&text, "would write %s from %s", Count(r.Keys, "key"), Count(r.Rows, "row"))
	default:
		fmt.Fprintf(&text, "wrote %s from %s in %.2fs", Count(r.Keys, "key"), Count(r.Rows, "row"), r.Seconds)
	}
	if r.Buckets > 0 {
		fmt.Fprintf(&text, "; packed into %s", Count(r.Buckets, "bucket"))
	}
	if r.Rejected > 0 {
		fmt.Fprintf(&text, "; %s rejected", Count(r.Rejected, "row"))
	}
	if r.Empty > 0 {
		fmt.Fprintf(&text, "; %s empty", Count(r.Empty, "row"))
	}
	if r.Replicas > 0 {
		fmt.Fprintf(&text, "; each write is on at least %s", Count(int64(r.Replicas), "replica"))
	}
	return text.String()
}

// Count gives text such as "1 key" or "2,000 keys".
func Count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}
