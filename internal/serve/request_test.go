package serve

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestRequestsParseAlikeHoweverTheyAreCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringOf(rapid.RuneFrom([]rune("a1*$\r\n")))
		want := rapid.SliceOfN(rapid.SliceOfN(word, 1, 12), 1, 5).Draw(t, "commands")
		var stream []byte
		for _, command := range want {
			stream = fmt.Appendf(stream, "*%d\r\n", len(command))
			for _, arg := range command {
				stream = fmt.Appendf(stream, "$%d\r\n%s\r\n", len(arg), arg)
			}
		}
		var p parser
		var got [][][]byte
		for used, arrived := 0, 0; used < len(stream); {
			args, size, err := p.parse(nil, stream[used:arrived], 1<<20)
			switch {
			case err != nil, size == 0 && arrived == len(stream):
				t.Fatalf("stuck at byte %d: %v", used, err)
			case size == 0:
				arrived = min(arrived+rapid.IntRange(1, 20).Draw(t, "piece"), len(stream))
			default:
				got, used = append(got, args), used+size
			}
		}
		if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Fatalf("got %q", got)
		}
	})
}
