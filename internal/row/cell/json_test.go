package cell

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// We take Python's NaN and raw control bytes, and refuse half a surrogate pair; encoding/json does the opposite.
var knownToDiffer = regexp.MustCompile(`NaN|Infinity|[\x00-\x1f]|\\u[dD][89a-fA-F]`)

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`[]`, ` [1, -0.5e+3, "a\n\u00e9\/", null, true, {"a":[{}]}] `, `[01]`, `[1.]`, `[-]`, `[1,]`, `["\x"]`, `["\u12"]`,
		`[1}`, `[{"a" 1}]`, `[{a:1}]`, `["a`, `[tru]`, `[1] 2`, `["\ud83d\ude00"]`, `["\ud83d"]`, `[NaN]`, `["\`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got []Cell
		err := new(JSON).Each([]byte(text), func(_ []byte, c Cell) error { got = append(got, c); return nil })
		if !strings.HasPrefix(strings.TrimSpace(text), "[") || !utf8.ValidString(text) || len(text) > MaxDepth {
			return
		}
		var want []json.RawMessage
		if wantErr := json.Unmarshal([]byte(text), &want); err != nil || wantErr != nil {
			if (err == nil || wantErr == nil) && !knownToDiffer.MatchString(text) {
				t.Fatalf("got %v, want %v", err, wantErr)
			}
			return
		}
		if len(got) != len(want) {
			t.Fatalf("got %d elements, want %d", len(got), len(want))
		}
		for i, c := range got {
			var wantText, again string
			if c.Kind != Text && string(c.AppendJSON(nil)) == string(want[i]) {
				continue
			}
			if json.Unmarshal(want[i], &wantText) != nil || json.Unmarshal(c.AppendJSON(nil), &again) != nil ||
				string(c.Data) != wantText || again != wantText {
				t.Errorf("element %d is %q, want %s", i, c.Data, want[i])
			}
		}
	})
}
