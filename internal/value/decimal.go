package value

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"strconv"
)

// IsNumber reports whether text is a finite number that can be summed and compared.
func IsNumber(text []byte) bool {
	n, ok := ParseScore(text)
	return ok && !math.IsInf(n, 0)
}

// compareNumbers orders two texts that ParseScore takes. It is exact, also past a float's 53 bits.
func compareNumbers(a, b []byte) int {
	x, _ := ParseScore(a)
	y, _ := ParseScore(b)
	if x != y || math.IsInf(x, 0) || bytes.Equal(a, b) {
		return cmp.Compare(x, y)
	}
	return rational(a).Cmp(rational(b))
}

// rational is the exact value of a text for which IsNumber holds.
func rational(text []byte) *big.Rat {
	if n, _ := ParseScore(text); n == 0 {
		return new(big.Rat) // whatever its exponent
	}
	r, _ := new(big.Rat).SetString(string(text))
	return r
}

// sum adds decimal numbers exactly, so that 0.1 and 0.2 give 0.3 in any order.
// Most terms go to whole and billionths; those that do not fit there go to rest.
type sum struct {
	whole, billionths int64
	rest              *big.Rat
	infinite          float64
	fractional        bool // some term was not written as an integer
}

const billion = 1e9

func (s *sum) add(text []byte) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	digits, decimals, pointed := bytes.Cut(digits, []byte("."))
	whole, wholeOK := smallNumber(digits, 15)
	part, partOK := smallNumber(decimals, 9)
	if wholeOK && partOK && max(s.whole, -s.whole) < 1<<62 {
		if part *= int64(powersOfTen[9-len(decimals)]); negative {
			whole, part = -whole, -part
		}
		part += s.billionths
		s.whole, s.billionths, s.fractional = s.whole+whole+part/billion, part%billion, s.fractional || pointed
		return
	}
	s.fractional = s.fractional || bytes.ContainsAny(text, ".eE")
	if n, _ := ParseScore(text); math.IsInf(n, 0) {
		s.infinite += n
	} else if s.rest == nil {
		s.rest = rational(text)
	} else {
		s.rest.Add(s.rest, rational(text))
	}
}

func smallNumber(digits []byte, most int) (n int64, ok bool) {
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(digits) <= most
}

// appendTo prints the sum. It reports false if that is no number, or if integers overflowed 64 bits
// where integers matter.
func (s *sum) appendTo(dst []byte, integersMatter bool) (out []byte, ok bool) {
	switch {
	case s.infinite != 0:
		return strconv.AppendFloat(dst, s.infinite, 'g', -1, 64), !math.IsNaN(s.infinite)
	case s.rest == nil && s.billionths == 0:
		return strconv.AppendInt(dst, s.whole, 10), true
	case s.rest == nil && max(s.whole, -s.whole) < 1e6:
		// A float keeps 15 digits, and prints as the shortest text that gives it back.
		return strconv.AppendFloat(dst, float64(s.whole*billion+s.billionths)/billion, 'f', -1, 64), true
	}
	total := new(big.Rat).SetInt64(s.whole)
	total.Add(total, big.NewRat(s.billionths, billion))
	if s.rest != nil {
		total.Add(total, s.rest)
	}
	decimals, _ := total.FloatPrec()
	out = append(dst, total.FloatString(decimals)...)
	return out, IsNumber(out[len(dst):]) && (s.fractional || !integersMatter || total.Num().IsInt64())
}
