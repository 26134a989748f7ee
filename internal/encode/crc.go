package encode

import (
	"encoding/binary"
	"hash/crc64"
	"sync"
)

// jones is the reflected polynomial of the CRC-64 that ends a dump.
const jones = 0x95AC9329AC4BC9B5

// crcTables are for slicing by 16. For a polynomial of one's own, hash/crc64 goes byte by byte
// through inputs as short as ours.
var crcTables = sync.OnceValue(func() *[16]crc64.Table {
	t := &[16]crc64.Table{*crc64.MakeTable(jones)}
	for k := 1; k < len(t); k++ {
		for i, previous := range &t[k-1] {
			t[k][i] = t[0][byte(previous)] ^ previous>>8
		}
	}
	return t
})

func checksum(data []byte) (crc uint64) {
	t := crcTables()
	for ; len(data) >= 16; data = data[16:] {
		a, b := crc^binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])
		crc = (t[7][byte(b)] ^ t[6][byte(b>>8)] ^ t[5][byte(b>>16)] ^ t[4][byte(b>>24)] ^
			t[3][byte(b>>32)] ^ t[2][byte(b>>40)] ^ t[1][byte(b>>48)] ^ t[0][b>>56]) ^
			(t[15][byte(a)] ^ t[14][byte(a>>8)] ^ t[13][byte(a>>16)] ^ t[12][byte(a>>24)]) ^
			(t[11][byte(a>>32)] ^ t[10][byte(a>>40)] ^ t[9][byte(a>>48)] ^ t[8][a>>56])
	}
	for _, c := range data {
		crc = t[0][byte(crc)^c] ^ crc>>8
	}
	return crc
}
