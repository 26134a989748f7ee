package value

import "encoding/binary"

// A record is a value in one piece, for buffers and spill files. It leaves out the line.
//
//	key element | body element | entries (uvarint) | rows (uvarint) | TTL (uvarint)

// RecordOverhead is the most that a record adds to its key and body.
const RecordOverhead = 4*binary.MaxVarintLen32 + binary.MaxVarintLen64

// AppendRecord adds v to a run of records.
func AppendRecord(dst []byte, v Value) []byte {
	dst = AppendElement(AppendElement(dst, v.Key), v.Body)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(v.Len)), uint64(v.Rows))
	return binary.AppendUvarint(dst, uint64(v.TTL))
}

// NextRecord splits the first value from a run of records that is not empty.
func NextRecord(records []byte) (v Value, rest []byte) {
	v.Key, rest = NextElement(records)
	v.Body, rest = NextElement(rest)
	entries, rest := nextNumber(rest)
	rows, rest := nextNumber(rest)
	ttl, rest := nextNumber(rest)
	v.Len, v.Rows, v.TTL = int(entries), int(rows), int64(ttl)
	return v, rest
}

func nextNumber(data []byte) (n uint64, rest []byte) {
	n, width := binary.Uvarint(data)
	return n, data[width:]
}

// EachRecord calls visit for each value in a run of records, until it fails.
func EachRecord(records []byte, visit func(Value) error) (err error) {
	for len(records) > 0 && err == nil {
		var v Value
		v, records = NextRecord(records)
		err = visit(v)
	}
	return err
}
