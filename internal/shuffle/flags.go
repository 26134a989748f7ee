package shuffle

import (
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/cespare/xxhash/v2"

	"shardload/internal/fault"
)

// Flags is the fingerprint of the flags that give routed lines their meaning, in a form that can
// say which one differs.
type Flags string

// NewFlags takes the flags that are not at their defaults, by name.
func NewFlags(values map[string]string) Flags {
	const longest = 16
	query := url.Values{}
	for name, text := range values {
		if len(url.QueryEscape(text)) > longest {
			text = fmt.Sprintf("...%08x", uint32(xxhash.Sum64String(text)))
		}
		query.Set(name, text)
	}
	if len(query) == 0 {
		return noText
	}
	return Flags(query.Encode())
}

// difference describes the first flag that differs, or is empty. Those in optional may be
// missing from other.
func (f Flags) difference(other Flags, optional []string) (ours, theirs string) {
	a, b := f.values(), other.values()
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(a)), slices.Sorted(maps.Keys(b))) {
		if a.Get(name) != b.Get(name) && (b.Has(name) || !slices.Contains(optional, name)) {
			return describeFlag(a, name), describeFlag(b, name)
		}
	}
	return "", ""
}

func (f Flags) values() url.Values {
	values, _ := url.ParseQuery(string(f)) // a damaged flag is left out, and so differs
	delete(values, noText)
	return values
}

func describeFlag(values url.Values, name string) string {
	if !values.Has(name) {
		return "no --" + url.QueryEscape(name)
	}
	return fmt.Sprintf("--%s %s", url.QueryEscape(name), fault.Quote(values.Get(name)))
}
