package row

import (
	"bytes"

	"shardload/internal/row/delimited"
	"shardload/internal/value"
)

// storePlain is a short cut for the default form with raw values and no header, which it reads
// in well under half the time (BenchmarkTSV). It stops at the first line that is anything but
// a good row, and returns the text from there and that line's number.
func (t *textTable) storePlain(w *worker, c *chunk, data []byte, line int64) ([]byte, int64) {
	delimiter, paired, scored := t.dialect.Delimiter, t.opts.Type.Paired(), t.opts.Type == value.ZSet
	var lead, key []byte // the last row's key with its delimiter, and as it is stored
	var skimmed bool
	for len(data) > 0 {
		text, size := delimited.Line(data)
		again := lead != nil && bytes.HasPrefix(text, lead)
		if !again {
			end := bytes.IndexByte(text, delimiter)
			if end <= 0 {
				break
			}
			if lead, key = text[:end+1], text[:end]; t.opts.Prefix != "" {
				w.key = append(append(w.key[:0], t.opts.Prefix...), key...)
				key = w.key
			}
			if t.opts.CheckKey != nil && t.opts.CheckKey(key) != nil {
				break
			}
			// Asking costs more than copying one short string.
			skimmed = t.opts.Skim != nil && (t.opts.Type != value.String || len(text) > 256) && t.opts.Skim(key)
		}
		var first []byte
		if text = text[len(lead):]; paired {
			end := bytes.IndexByte(text, delimiter)
			if end < 0 || scored && !value.IsScore(text[:end]) {
				break
			}
			first, text = text[:end], text[end+1:]
		}
		if again {
			c.batch.Continue()
		} else {
			c.batch.Start(key, 0, line)
		}
		switch {
		case skimmed:
			c.batch.Skimmed += size - len(lead) // separators stand in for the elements' lengths
		case scored:
			c.batch.AddPair(text, first)
		case paired:
			c.batch.AddPair(first, text)
		case len(text) >= value.Large:
			c.batch.AddFrom(&c.loan, data[:len(lead)+len(text)], len(lead))
			lead = nil
		default:
			c.batch.Add(text)
		}
		c.rows++
		data, line = data[size:], line+1
	}
	return data, line
}
