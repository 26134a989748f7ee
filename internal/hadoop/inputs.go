package hadoop

import (
	"regexp"
	"strings"
)

// inputOf finds which of a job's inputs brought a file. That is unknown if none of several matches, or two do.
func inputOf(file, list string) (index int, known bool) {
	inputs := splitInputs(list)
	if len(inputs) == 1 {
		return 0, true
	}
	matches := 0
	for i, input := range inputs {
		if covers(input, file) {
			index = i
			matches++
		}
	}
	return index, matches == 1
}

// splitInputs undoes FileInputFormat's joining, which puts a backslash before each comma and backslash of a path.
func splitInputs(list string) (inputs []string) {
	var input []byte
	for i := 0; i < len(list); i++ {
		if list[i] == ',' {
			inputs, input = append(inputs, string(input)), input[:0]
			continue
		}
		if list[i] == '\\' && i+1 < len(list) {
			i++
		}
		input = append(input, list[i])
	}
	return append(inputs, string(input))
}

// location splits scheme://authority/path. Hadoop prints a path with no escapes, so it is not a URL.
var location = regexp.MustCompile(`(?s)^(?:([^:/]+):)?(?://([^/]*))?(.*)$`)

// covers reports whether a glob names the file or a folder above it.
// A file's name is always in full, but the glob may leave out the scheme or the authority.
func covers(glob, file string) bool {
	want, got := location.FindStringSubmatch(glob), location.FindStringSubmatch(file)
	for _, part := range []int{1, 2} {
		if want[part] != "" && !strings.EqualFold(want[part], got[part]) {
			return false
		}
	}
	matches, err := regexp.MatchString("^"+globExpression(strings.TrimSuffix(want[3], "/"))+"(/|$)", got[3])
	return err == nil && matches
}

// globExpression translates Hadoop's globs, which add {a,b} and [!a] to those of path.Match.
func globExpression(glob string) string {
	var out strings.Builder
	braces, inSet := 0, false
	for i := 0; i < len(glob); i++ {
		piece := regexp.QuoteMeta(glob[i : i+1])
		switch c := glob[i]; {
		case c == '\\' && i+1 < len(glob):
			i++
			piece = regexp.QuoteMeta(glob[i : i+1])
		case inSet && c == ']':
			piece, inSet = "]", false
		case inSet && (c == '!' || c == '^') && glob[i-1] == '[':
			piece = "^"
		case inSet:
		case c == '[':
			piece, inSet = "[", true
		case c == '*':
			piece = "[^/]*"
		case c == '?':
			piece = "[^/]"
		case c == '{':
			piece, braces = "(?:", braces+1
		case c == ',' && braces > 0:
			piece = "|"
		case c == '}' && braces > 0:
			piece, braces = ")", braces-1
		}
		out.WriteString(piece)
	}
	return out.String()
}
