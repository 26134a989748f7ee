package value

import "encoding/binary"

// A record is a value in one piece, for buffers and spill files. It leaves out the line.
// Most are a row or a bare key, and have the short head:
//
//	key size (1) | body size (1) | TTL (2 bits), rows (3), entries (3) | key | body
//	00 | key size (4) | body size (4) | entries (4) | rows (4) | TTL (8) | key | body      (all LE)

// RecordOverhead is the most that a record adds to its key and body.
const RecordOverhead = 25

const shortHead = 3

// AppendRecord adds v to a run of records.
func AppendRecord(dst []byte, v *Value) []byte {
	if v.Len|v.Rows < 8 && v.TTL < 4 && uint(len(v.Key)-1) < 255 && len(v.Body) < 256 {
		dst = append(dst, byte(len(v.Key)), byte(len(v.Body)), byte(v.TTL)<<6|byte(v.Rows)<<3|byte(v.Len))
	} else {
		dst = append(dst, 0)
		for _, n := range [...]int{len(v.Key), len(v.Body), v.Len, v.Rows} {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(n))
		}
		dst = binary.LittleEndian.AppendUint64(dst, uint64(v.TTL))
	}
	return append(append(dst, v.Key...), v.Body...)
}

// RecordKey gives the key of the first record in a run that is not empty, and that record's size.
func RecordKey(records []byte) (key []byte, size int) {
	if keySize := int(records[0]); keySize != 0 {
		return records[shortHead : shortHead+keySize], shortHead + keySize + int(records[1])
	}
	end := RecordOverhead + int(binary.LittleEndian.Uint32(records[1:]))
	return records[RecordOverhead:end], end + int(binary.LittleEndian.Uint32(records[5:]))
}

// Read sets v from the first record in a run that is not empty, and returns the rest.
func (v *Value) Read(records []byte) (rest []byte) {
	key, size := RecordKey(records)
	head, counts := shortHead, int(records[2])
	v.Key, v.Len, v.Rows, v.TTL = key, counts&7, counts>>3&7, int64(counts>>6)
	if records[0] == 0 {
		head, v.TTL = RecordOverhead, int64(binary.LittleEndian.Uint64(records[17:]))
		v.Len, v.Rows = int(binary.LittleEndian.Uint32(records[9:])), int(binary.LittleEndian.Uint32(records[13:]))
	}
	v.Body = records[head+len(key) : size]
	return records[size:]
}

// EachRecord calls visit for each value in a run of records, until it fails.
func EachRecord(records []byte, visit func(Value) error) (err error) {
	var v Value
	for len(records) > 0 && err == nil {
		records = v.Read(records)
		err = visit(v)
	}
	return err
}
