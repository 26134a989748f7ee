package encode

import "iter"

// Request is a run of commands and what their replies stand for.
type Request struct {
	Steps  []Step
	Memory int  // a generous estimate of what it adds to the server's memory
	Await  bool // nothing may follow until all replies so far have proved good

	wire      []byte
	inserts   []insert
	hasScript bool // the text of changeScript
}

// Step is one or more commands that succeed or fail together.
type Step struct {
	From, To int   // the batch's values that they write
	Replies  int   // how many replies they get
	Want     int64 // if not 0, the integer that the last reply must be
	Watched  bool  // a null reply says that a watched key changed
	Partial  bool  // more steps follow for the same value
}

// insert is a large string that belongs at a place in wire, and is sent from its batch without a copy.
type insert struct {
	at   int
	text []byte
}

// Size is the bytes to send.
func (r *Request) Size() int {
	size := len(r.wire)
	for _, in := range r.inserts {
		size += len(in.text)
	}
	return size
}

// Parts gives the bytes to send, in order.
func (r *Request) Parts() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		from := 0
		for _, in := range r.inserts {
			if !yield(r.wire[from:in.at]) || !yield(in.text) {
				return
			}
			from = in.at
		}
		yield(r.wire[from:])
	}
}
