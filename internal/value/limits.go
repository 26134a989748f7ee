package value

// Limits are the sizes up to which a server keeps a collection in its compact form.
// The Entries fields count entries, and the Value fields bound one element's bytes.
type Limits struct {
	HashEntries, HashValue int
	SetEntries, SetValue   int // zero before Redis 7.2, which has no listpack sets
	IntSetEntries          int
	ZSetEntries, ZSetValue int
	ListSize               int // list-max-listpack-size: elements in a node, or -1 to -5 for 4 to 64 KB
}

// DefaultLimits are those of a server that was not configured.
func DefaultLimits() Limits {
	return Limits{
		HashEntries: 512, HashValue: 64,
		SetEntries: 128, SetValue: 64, IntSetEntries: 512,
		ZSetEntries: 128, ZSetValue: 64,
		ListSize: -2,
	}
}
