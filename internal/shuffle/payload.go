package shuffle

import (
	"encoding/base64"
	"encoding/binary"
	"math"

	"shardload/internal/value"
)

// A payload is a part of a key's value. Its form is @ plus the flags below.
//
//	form | entries, rows and TTL, unless they are 1, 1 and 0 | elements
//
// Where all elements are printable, each is its length and its bytes. A length below 94 is the
// character that far after the space, and any other is ~ and a number. Otherwise the whole body is
// in base64. The two hash rows "u1⇥city⇥Oslo" and "u1⇥n⇥7" give
//
//	B 12 12 0 $city $Oslo !n !7      (without the spaces)
//
// A payload that is too long for a line is cut into pieces, each with the form before it.
const (
	formBase = '@'

	inBase64   = 1
	hasCounts  = 2
	hasKey     = 4 // the key is the first element
	continues  = 8 // in the source's next line
	continued  = 16
	formLimit  = 32
	longLength = '~' - ' '
)

var base64Text = base64.RawStdEncoding

// appendPayload adds v, whose body begins with its key if form says so.
func appendPayload(dst []byte, form byte, v *value.Value) []byte {
	formAt := len(dst)
	dst = append(dst, formBase+form)
	if v.Len != 1 || v.Rows != 1 || v.TTL != 0 {
		dst[formAt] += hasCounts
		dst = appendNumber(appendNumber(appendNumber(dst, uint64(v.Len)), uint64(v.Rows)), uint64(v.TTL))
	}
	start := len(dst)
	for body := v.Body; len(body) > 0; {
		var element []byte
		if element, body = value.NextElement(body); len(element) < longLength {
			dst = append(dst, ' '+byte(len(element)))
		} else {
			dst = appendNumber(append(dst, ' '+longLength), uint64(len(element)))
		}
		var printable bool
		if dst, printable = elementBytes.appendPlain(dst, element); !printable {
			dst[formAt] += inBase64
			return base64Text.AppendEncode(dst[:start], v.Body)
		}
	}
	return dst
}

// decodePayload sets v's counts, and its body in the buffer that it has, from all that follows
// the form. It returns the number of elements, or -1 for damaged text.
func decodePayload(v *value.Value, form byte, text []byte) (elements int) {
	v.Len, v.Rows, v.TTL = 1, 1, 0
	if form&hasCounts != 0 {
		var entries, rows, ttl uint64
		entries, text = nextNumber(text)
		rows, text = nextNumber(text)
		if ttl, text = nextNumber(text); text == nil || entries|rows > math.MaxInt32 || ttl > math.MaxInt64 {
			return -1
		}
		v.Len, v.Rows, v.TTL = int(entries), int(rows), int64(ttl)
	}
	body := v.Body[:0]
	if form&inBase64 != 0 {
		var err error
		if v.Body, err = base64Text.AppendDecode(body, text); err != nil {
			return -1
		}
		return countElements(v.Body)
	}
	for ; len(text) > 0; elements++ {
		size := uint64(text[0] - ' ')
		if text = text[1:]; size >= longLength {
			size, text = nextNumber(text)
		}
		if text == nil || size > uint64(len(text)) {
			return -1
		}
		body, text = value.AppendElement(body, text[:size]), text[size:]
	}
	v.Body = body
	return elements
}

// decodeInPlace is decodePayload for a form with no flags. It fails unless text is one long element.
func decodeInPlace(v *value.Value, text []byte) bool {
	if len(text) == 0 || text[0] != ' '+longLength {
		return false
	}
	size, element := nextNumber(text[1:])
	if element == nil || size != uint64(len(element)) {
		return false
	}
	v.Body, v.Len, v.Rows, v.TTL = value.BodyInPlace(text, len(text)-len(element)), 1, 1, 0
	return true
}

// countElements is -1 if body is not whole elements.
func countElements(body []byte) (elements int) {
	for ; len(body) > 0; elements++ {
		size, width := binary.Uvarint(body)
		if width <= 0 || size > uint64(len(body)-width) {
			return -1
		}
		body = body[width+int(size):]
	}
	return elements
}
