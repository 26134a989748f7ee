package shuffle

import (
	"bytes"
	"testing"
)

func TestAlphabetsFindEachByteInEachPlace(t *testing.T) {
	for size := 1; size <= 25; size++ {
		for at := range size {
			for c := range 256 {
				text := bytes.Repeat([]byte("!~$&"), size)[:size]
				text[at] = byte(c)
				printable := c >= ' ' && c <= '~'
				for a, want := range map[alphabet]bool{elementBytes: printable, keyBytes: printable && c != ' ' && c != '%'} {
					if line, ok := a.appendPlain([]byte("x"), text); ok != want || a.has(byte(c)) != want || string(line) != "x"+string(text) {
						t.Fatalf("%x with %q gave %q and %v, want %v", a, text, line, ok, want)
					}
				}
			}
		}
	}
}
