package columnar

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestShortDoublesPrintAsStrconvDoes(t *testing.T) {
	random, short := rand.New(rand.NewPCG(1, 2)), 0
	for range 100_000 {
		text := strconv.FormatInt(random.Int64()>>random.IntN(63), 10) + "e-" + strconv.Itoa(random.IntN(14))
		number, _ := strconv.ParseFloat([]string{"", "-"}[random.IntN(2)]+text, 64)
		if got, ok := appendShortDouble(nil, number); ok {
			if short++; string(got) != strconv.FormatFloat(number, 'f', -1, 64) {
				t.Fatalf("%v prints as %s", number, got)
			}
		}
	}
	if short < 10_000 {
		t.Fatalf("only %d numbers were short", short)
	}
}
