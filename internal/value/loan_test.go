package value

import (
	"bytes"
	"testing"
)

func TestALoanKeepsTheBytesAndGivesBackTheOwnBuffer(t *testing.T) {
	var loan Loan
	own := append(make([]byte, 0, 100), "start"...)
	buffer, want := own, bytes.Clone(own)
	for i, n := range []int{512<<10 + blockSlack, 1, 1 << 20, 3 << 20} {
		if buffer = loan.Grow(buffer, n); cap(buffer)-len(buffer) < n || cap(buffer) > 2*(len(buffer)+n) {
			t.Fatalf("%d bytes and %d more got room for %d", len(buffer), n, cap(buffer))
		}
		more := bytes.Repeat([]byte{byte(i)}, n)
		buffer, want = append(buffer, more...), append(want, more...)
	}
	if !bytes.Equal(buffer, want) {
		t.Error("bytes were lost")
	}
	if buffer = loan.Empty(buffer); len(buffer) > 0 || &buffer[:1][0] != &own[0] {
		t.Errorf("went on with %d bytes in a buffer of %d", len(buffer), cap(buffer))
	}
}
