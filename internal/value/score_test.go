package value

import (
	"math"
	"math/big"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestParseScoreRefusesWhatTheServerWould(t *testing.T) {
	for _, text := range []string{"", "nan", "NaN", "1,5", "0x10", "1_000", " 1", "1 ", ".", "-", "1.2.3", "1e999", "1e-999", "n/a"} {
		if score, ok := ParseScore([]byte(text)); ok || IsScore([]byte(text)) {
			t.Errorf("%q reads as %v", text, score)
		}
	}
	if score, ok := ParseScore([]byte("-0.0e5")); !ok || math.Signbit(score) {
		t.Errorf("-0 reads as %v, %v", score, ok)
	}
}

var decimals = rapid.StringMatching(`-?[0-9]{1,18}(\.[0-9]{0,12})?(e-?[0-9])?`)

func TestParseScoreAgreesWithStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := decimals.Draw(t, "text")
		want, _ := strconv.ParseFloat(text, 64)
		if got, ok := ParseScore([]byte(text)); !ok || got != want || !IsScore([]byte(text)) {
			t.Fatalf("%q reads as %v, %v", text, got, ok)
		}
	})
}

func combined(how Combine, terms ...string) (string, error) {
	var batch Batch
	for _, term := range terms {
		batch.Start([]byte("k"), 0, 1)
		batch.Add([]byte(term))
	}
	v, err := new(Reducer).Combine(String, how, batch.At(0))
	result, _ := NextElement(v.Body)
	return string(result), err
}

func TestSumsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		terms, want := rapid.SliceOfN(decimals, 1, 8).Draw(t, "terms"), new(big.Rat)
		for _, term := range terms {
			r, _ := new(big.Rat).SetString(term)
			want.Add(want, r)
		}
		text, err := combined(Sum, terms...)
		if got, ok := new(big.Rat).SetString(text); err != nil || !ok || got.Cmp(want) != 0 {
			t.Fatalf("got %q, %v; want %v", text, err, want)
		}
	})
}

func TestCombineAtTheEdges(t *testing.T) {
	for _, c := range []struct {
		how   Combine
		terms []string
		want  string
	}{
		{Sum, []string{"0.1", "0.2"}, "0.3"},
		{Sum, []string{"9223372036854775807", "5", "-5"}, "9223372036854775807"},
		{Sum, []string{"9223372036854775807", "1"}, `the sum for key "k" overflows: it is "9223372036854775808", and Redis holds 64-bit numbers`},
		{Max, []string{"9007199254740992", "9007199254740993"}, "9007199254740993"},
		{Min, []string{"10", "9", "9.5"}, "9"},
		{Min, []string{"1.0", "1"}, "1"},
		{First, []string{"", "b"}, ""},
	} {
		got, err := combined(c.how, c.terms...)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%v of %q is %q, want %q", c.how, c.terms, got, c.want)
		}
	}
}
