package cell

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxDepth is how deep arrays and objects may nest.
const MaxDepth = 200

var errTooDeep = fmt.Errorf("JSON nests deeper than %d levels", MaxDepth)

// JSON splits arrays and objects into cells in one pass that also validates them. Numbers keep
// their text, and bytes that are not UTF-8 pass through. It is not safe for concurrent use.
type JSON struct {
	text      []byte
	unescaped []byte
	err       error
}

// Reset gives up the cells of all earlier calls to Each, so that their buffer can be reused.
func (j *JSON) Reset() { j.unescaped = j.unescaped[:0] }

// Each calls visit with the members of the object, or the elements of the array, that text holds.
// It stops at the first error, and may have visited some by then.
func (j *JSON) Each(text []byte, visit func(name []byte, content Cell) error) error {
	j.text, j.err = text, nil
	at := j.skipSpace(0)
	if c := j.peek(at); c != '{' && c != '[' {
		j.fail(at, "{ or [")
		return j.err
	}
	if at = j.skipSpace(j.container(at, 1, visit)); at < len(text) {
		j.fail(at, "nothing more")
	}
	return j.err
}

// fail keeps the first error, and returns the end of the text so that every caller stops.
func (j *JSON) fail(at int, wanted string) int {
	switch {
	case j.err != nil:
	case at >= len(j.text):
		j.err = errors.New("JSON stops short, wanted " + wanted)
	default:
		_, size := utf8.DecodeRune(j.text[at:])
		j.err = fmt.Errorf("JSON has %+q at byte %d, wanted %s", j.text[at:at+size], at+1, wanted)
	}
	return len(j.text)
}

func (j *JSON) peek(at int) byte {
	if at < len(j.text) {
		return j.text[at]
	}
	return 0
}

func (j *JSON) skipSpace(at int) int {
	for ; at < len(j.text); at++ {
		if c := j.text[at]; c > ' ' || c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			break
		}
	}
	return at
}

// container, like each method below it, starts at the first byte of its subject and returns where that ends.
func (j *JSON) container(at, depth int, visit func([]byte, Cell) error) int {
	if depth > MaxDepth {
		j.err = errTooDeep
		return len(j.text)
	}
	closer := j.text[at] + 2 // ] and } both stand two places after their openers
	if at = j.skipSpace(at + 1); j.peek(at) == closer {
		return at + 1
	}
	for {
		var name []byte
		if closer == '}' {
			if j.peek(at) != '"' {
				return j.fail(at, "a name in quotes")
			}
			name, at = j.quoted(at)
			if at = j.skipSpace(at); j.peek(at) != ':' {
				return j.fail(at, "a colon")
			}
			at = j.skipSpace(at + 1)
		}
		var content Cell
		if content, at = j.value(at, depth); j.err == nil && visit != nil {
			j.err = visit(name, content)
		}
		switch at = j.skipSpace(at); {
		case j.err != nil:
			return len(j.text)
		case j.peek(at) == ',':
			at = j.skipSpace(at + 1)
		case j.peek(at) == closer:
			return at + 1
		default:
			return j.fail(at, "a comma or "+string(closer))
		}
	}
}

// Python writes the last three, which JSON lacks.
var words = []struct {
	text string
	kind Kind
}{{"null", Null}, {"true", Literal}, {"false", Literal}, {"NaN", Text}, {"Infinity", Text}, {"-Infinity", Text}}

func (j *JSON) value(at, depth int) (Cell, int) {
	switch c := j.peek(at); {
	case c == '"':
		text, end := j.quoted(at)
		return Cell{text, Text}, end
	case c-'0' <= 9, c == '-' && j.peek(at+1) != 'I':
		end := j.number(at)
		return Cell{j.text[at:end], Literal}, end
	case c == '{', c == '[':
		end := j.container(at, depth+1, nil)
		return Cell{j.text[at:end], Nested}, end
	}
	for _, word := range words {
		if end := at + len(word.text); end <= len(j.text) && string(j.text[at:end]) == word.text {
			if word.kind == Null {
				return Cell{}, end
			}
			return Cell{j.text[at:end], word.kind}, end
		}
	}
	return Cell{}, j.fail(at, "a value")
}

func (j *JSON) number(at int) int {
	if j.text[at] == '-' {
		at++
	}
	if j.peek(at) == '0' {
		at++
	} else {
		at = j.digits(at)
	}
	if j.peek(at) == '.' {
		at = j.digits(at + 1)
	}
	if j.peek(at)|0x20 == 'e' {
		if at++; j.peek(at) == '+' || j.peek(at) == '-' {
			at++
		}
		at = j.digits(at)
	}
	return at
}

func (j *JSON) digits(start int) int {
	at, text := start, j.text
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	if at == start {
		return j.fail(at, "a digit")
	}
	return at
}

func (j *JSON) quoted(start int) ([]byte, int) {
	text, from, mark := j.text, start+1, len(j.unescaped)
	for at := from; at < len(text); {
		switch c := text[at]; {
		case c != '"' && c != '\\':
			at++
		case c == '\\':
			j.unescaped = append(j.unescaped, text[from:at]...)
			at = j.escape(at)
			from = at
		case from == start+1:
			return text[from:at], at + 1
		default:
			j.unescaped = append(j.unescaped, text[from:at]...)
			return j.unescaped[mark:], at + 1
		}
	}
	return nil, j.fail(len(text), "a closing quote")
}

const escapeLetters, escapedBytes = `"\bfnrt/`, "\"\\\b\f\n\r\t/"

func (j *JSON) escape(at int) int {
	if i := strings.IndexByte(escapeLetters, j.peek(at+1)); i >= 0 {
		j.unescaped = append(j.unescaped, escapedBytes[i])
		return at + 2
	}
	r, ok := j.codeUnit(at)
	if !ok {
		return j.fail(at+1, `an escape such as \n or \u00e9`)
	}
	if utf16.IsSurrogate(r) {
		low, _ := j.codeUnit(at + 6)
		if r = utf16.DecodeRune(r, low); r == utf8.RuneError { // storing U+FFFD could make two keys one
			return j.fail(at, "both halves of a surrogate pair")
		}
		at += 6
	}
	j.unescaped = utf8.AppendRune(j.unescaped, r)
	return at + 6
}

func (j *JSON) codeUnit(at int) (rune, bool) {
	if at+6 > len(j.text) || string(j.text[at:at+2]) != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(j.text[at+2:at+6]), 16, 16)
	return rune(unit), err == nil
}
