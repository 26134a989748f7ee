package value

import (
	"bytes"
	"math"
	"strconv"
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// ParseScore reads a zset score: a decimal number, with or without an exponent, or ±inf.
// It refuses NaN, and numbers too large or too small for a float64, as the server does.
func ParseScore(text []byte) (score float64, ok bool) {
	// Up to 15 digits and their power of ten are both exact, so one division rounds correctly.
	if len(text) == 0 || len(text) > 15 {
		return parseLongScore(text)
	}
	var digits int64
	point, sign, unsigned := -1, int64(1), text
	if text[0] == '-' && len(text) > 1 {
		sign, unsigned = -1, text[1:]
	}
	for i, c := range unsigned {
		switch {
		case c-'0' <= 9:
			digits = digits*10 + int64(c-'0')
		case c == '.' && point < 0 && i > 0:
			point = i
		default:
			return parseLongScore(text)
		}
	}
	if point < 0 {
		return float64(sign * digits), true
	}
	return float64(sign*digits) / powersOfTen[len(unsigned)-point-1], true
}

// IsScore reports whether ParseScore takes text, at less cost.
func IsScore(text []byte) bool {
	points := 0
	for _, c := range text {
		if c-'0' > 9 {
			if points++; c != '.' {
				points++
			}
		}
	}
	if points <= 1 && points < len(text) && len(text) <= 32 {
		return true
	}
	_, ok := ParseScore(text)
	return ok
}

func parseLongScore(text []byte) (float64, bool) {
	score, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(score) {
		return 0, false
	}
	for _, c := range text {
		if c == '_' || c|0x20 == 'x' { // Go's own spellings
			return 0, false
		}
	}
	if score == 0 {
		mantissa, _, _ := bytes.Cut(bytes.ToLower(text), []byte("e"))
		// Servers differ in whether they keep the sign of a zero, so none is sent.
		return 0, !bytes.ContainsAny(mantissa, "123456789")
	}
	return score, true
}
