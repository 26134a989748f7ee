// Package cell is what every input format turns a column of a row into, and the JSON text in
// which arrays, maps and structs travel.
package cell

// Kind says how a cell's bytes are to be understood.
type Kind uint8

// The kinds. The zero Cell is null.
const (
	Null    Kind = iota
	Text         // a string
	Literal      // a number or boolean, as JSON spells it
	Nested       // an array or object, as valid JSON text
	Binary       // bytes that are no text
)

// Cell is one column of one row. Data belongs to the parser that made it.
type Cell struct {
	Data []byte
	Kind Kind
}

// Member is an entry of an object, or with no Name an element of an array.
type Member struct {
	Name []byte
	Cell
}
