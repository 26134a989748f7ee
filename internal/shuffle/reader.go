package shuffle

import (
	"bufio"
	"io"

	"github.com/cespare/xxhash/v2"

	"shardload/internal/value"
)

const (
	readSize = 256 << 10
	// longestPayload is more than any row can give, and bounds what damaged pieces can add up to.
	longestPayload = 2 * value.MaxBody
)

// ReaderOptions say what a Reader should expect.
type ReaderOptions struct {
	Name  string // of the stream, for messages
	Flags Flags
	// Optional names the flags that the lines may have been made with although Flags lacks them.
	Optional []string
	// Width is the number of elements in an entry.
	Width int
}

// Reader takes the sorted lines of one partition. Call Headers, and then Each.
type Reader struct {
	opts ReaderOptions
	scanner
	sources
	part   value.Value // owns its key; its body is in one of the next two
	body   []byte
	pieces []byte // of the last payload that came in several lines

	bodyLoan, piecesLoan value.Loan
}

// NewReader makes a Reader that buffers in.
func NewReader(in io.Reader, opts ReaderOptions) *Reader {
	return &Reader{opts: opts, name: opts.Name, in: bufio.NewReaderSize(in, readSize), byID: map[uint64]*source{}}
}

// Each calls visit with each part of a key in turn, and its source. The part is valid during the
// call. Only if Each returns nil were the parts of the last key all there.
func (r *Reader) Each(visit func(part value.Value, from *Source) error) error {
	for r.text != nil && r.sortKey[0] != trailerMark[0] {
		from, err := r.readPart()
		if err == nil {
			err = visit(r.part, &from.Source)
		}
		if err == nil {
			err = r.next()
		}
		if err != nil {
			return err
		}
	}
	return r.readTrailers()
}

// readPart decodes the present line, and those that continue it.
func (r *Reader) readPart() (*source, error) {
	var at position
	from, form, err := r.take(&at)
	if err != nil {
		return nil, err
	}
	if form&continued != 0 {
		return nil, r.missingPiece()
	}
	text := r.payload[1:]
	if form&continues != 0 {
		if text, err = r.joinPieces(&at); err != nil {
			return nil, err
		}
	}
	elements, ok := r.decode(form, text), true
	if form&hasKey != 0 && elements > 0 {
		key, body := value.NextElement(r.part.Body)
		r.part.Key, r.part.Body = append(r.part.Key[:0], key...), r.part.Body[:copy(r.part.Body, body)]
		elements--
	} else {
		r.part.Key, ok = appendUnescaped(r.part.Key[:0], at.key)
	}
	if !ok || elements != r.part.Len*r.opts.Width {
		return nil, r.damaged()
	}
	r.part.Line = r.number
	from.got.rows += uint64(r.part.Rows)
	return from, nil
}

// decode is decodePayload into r.part, in such a way that a large body can be shared.
func (r *Reader) decode(form byte, text []byte) (elements int) {
	if form == continues && decodeInPlace(&r.part, text) {
		r.piecesLoan.Offer(&r.part)
		return 1
	}
	r.body = r.bodyLoan.Grow(r.bodyLoan.Empty(r.body), len(text)+value.ShortRoom)
	r.part.Body = r.body
	r.bodyLoan.Offer(&r.part)
	return decodePayload(&r.part, form, text)
}

// take parses the present line's sort key, and counts the line.
func (r *Reader) take(at *position) (from *source, form byte, err error) {
	if form = r.payload[0] - formBase; form >= formLimit || !at.parse(r.sortKey) {
		return nil, 0, r.damaged()
	}
	if from = r.find(at.source); from == nil {
		return nil, 0, r.headless()
	}
	from.got.lines++
	from.got.hashes += xxhash.Sum64(r.text)
	return from, form, nil
}

// joinPieces reads on to the last piece of a payload, and leaves at there.
func (r *Reader) joinPieces(at *position) ([]byte, error) {
	likely := max(len(r.pieces), len(r.payload)) // as long as the last one
	text := append(r.piecesLoan.Grow(r.piecesLoan.Empty(r.pieces), likely), r.payload[1:]...)
	for form := byte(continues); form&continues != 0; text = append(r.piecesLoan.Grow(text, len(r.payload)), r.payload[1:]...) {
		source, serial := at.source, at.serial+1
		if err := r.next(); err != nil {
			return nil, err
		}
		if r.text == nil {
			return nil, r.cutOff()
		}
		if r.sortKey[0] == trailerMark[0] || len(text) > longestPayload {
			return nil, r.missingPiece()
		}
		var err error
		if _, form, err = r.take(at); err != nil {
			return nil, err
		}
		if form&continued == 0 || at.source != source || at.serial != serial {
			return nil, r.missingPiece()
		}
	}
	r.pieces = text
	return text, nil
}

func (r *Reader) missingPiece() error {
	return r.faultf("a line is missing before this one: a long value lacks a piece")
}
