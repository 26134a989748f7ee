package cell

import (
	"encoding/base64"
	"strings"
)

// AppendJSON appends the cell as a JSON value. Binary is base64, as in Spark's JSON.
func (c Cell) AppendJSON(out []byte) []byte {
	switch c.Kind {
	case Null:
		return append(out, "null"...)
	case Text:
		return AppendQuoted(out, c.Data)
	case Binary:
		return append(base64.StdEncoding.AppendEncode(append(out, '"'), c.Data), '"')
	default:
		return append(out, c.Data...)
	}
}

// AppendQuoted appends text as a JSON string. It escapes only what JSON demands, and loses no byte.
func AppendQuoted(out, text []byte) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			out = append(out, c)
		} else if i := strings.IndexByte(escapedBytes, c); i >= 0 {
			out = append(out, '\\', escapeLetters[i])
		} else {
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(out, '"')
}
