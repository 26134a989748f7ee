package job

import "shardload/internal/value"

// DatasetFlags say which version of which dataset a job writes, and how it is laid out.
type DatasetFlags struct{}

// StoredType is the type of the keys that a load writes.
func (f *Flags) StoredType() value.Type { return f.Rows.Type }
