package columnar

import (
	"math"
	"strconv"
)

// appendShortDouble prints a double of at most six digits before the point and nine after it, as
// most features are, at less cost than strconv (BenchmarkWide in row). It reports false for any other.
// No two decimals of 15 digits give the same double, so one that reads back is the shortest.
func appendShortDouble(out []byte, number float64) ([]byte, bool) {
	const billion = 1_000_000_000
	size := math.Abs(number)
	if !(size >= 1e-6 && size < 1e6) {
		return out, false
	}
	units := uint64(size*billion + 0.5)
	if float64(units)/billion != size {
		return out, false
	}
	if number < 0 {
		out = append(out, '-')
	}
	if out = strconv.AppendUint(out, units/billion, 10); units%billion != 0 {
		out = append(out, '.')
	}
	for rest := units % billion; rest != 0; rest %= billion {
		rest *= 10
		out = append(out, byte('0'+rest/billion))
	}
	return out, true
}
