package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"shardload/internal/encode"
	"shardload/internal/value"
)

const previewKeys, previewEntries, previewBytes = 5, 30, 200

// Preview shows the input's first few keys as they would be stored.
type Preview struct {
	encode.Options
	Expiry value.Expiry

	keys  []string
	texts map[string]string
}

// Pick notes a key in input order. The first few are the ones to be shown.
func (p *Preview) Pick(key []byte) {
	if len(p.keys) < previewKeys && !slices.Contains(p.keys, string(key)) {
		p.keys = append(p.keys, string(key))
	}
}

// Add takes a whole value, in any order.
func (p *Preview) Add(v value.Value) {
	if p.Pick(v.Key); !slices.Contains(p.keys, string(v.Key)) {
		return
	}
	var f value.Folder
	p.Arrange(&f, v)
	var text strings.Builder
	fmt.Fprintf(&text, "%s (%s", quoted(v.Key), p.Type)
	if p.Type != value.String {
		fmt.Fprintf(&text, " of %d", len(f.Entries))
	}
	if ttl := p.Expiry.Of(v); ttl > 0 {
		fmt.Fprintf(&text, ", expires in %v", time.Duration(ttl)*time.Millisecond)
	}
	text.WriteString(")\n")
	for _, entry := range f.Entries[:min(len(f.Entries), previewEntries)] {
		text.WriteString("    " + quoted(f.Name(entry)))
		if content := f.Content(entry); p.Type == value.Hash {
			text.WriteString(" = " + quoted(content))
		} else if p.Type == value.ZSet {
			fmt.Fprintf(&text, " scores %s", content)
		}
		text.WriteString("\n")
	}
	if len(f.Entries) > previewEntries {
		fmt.Fprintf(&text, "    and %d more\n", len(f.Entries)-previewEntries)
	}
	if p.texts == nil {
		p.texts = map[string]string{}
	}
	p.texts[string(v.Key)] = text.String()
}

// String is the keys that were picked, each on a line with its entries below it.
func (p *Preview) String() string {
	var text strings.Builder
	for _, key := range p.keys {
		text.WriteString(p.texts[key])
	}
	return text.String()
}

func quoted(data []byte) string {
	if len(data) > previewBytes {
		return fmt.Sprintf("%q... (%d bytes)", data[:previewBytes], len(data))
	}
	return strconv.Quote(string(data))
}
