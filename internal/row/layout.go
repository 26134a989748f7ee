package row

import (
	"slices"
	"strconv"
	"strings"

	"shardload/internal/fault"
	"shardload/internal/row/cell"
	"shardload/internal/value"
)

const none = -1

// layout says which cell of a record plays which part. A record is the source's partition columns
// followed by its own. Workers share a layout, so it does not change once it is made.
type layout struct {
	opts      *Options
	constants []cell.Cell // of the partition columns
	names     []string    // of all columns, or of the partition columns alone if !named
	named     bool

	keyTexts                  []string
	key, values               []int
	field, score, vector, ttl int
	fieldNames                [][]byte // of the values, if they have names

	decode func(out, text []byte) ([]byte, error) // nil for raw values

	hive      bool // text may hold Hive's arrays and maps
	expands   bool // an array or map as the value gives several entries
	spread    bool // each value column is a field of a hash
	allOthers bool // the values are all columns that play no other part
	width     int  // how many columns of its own a record needs
	exact     bool // and may have
}

// newLayout applies the flags to a source's columns. names is nil if they have none.
func newLayout(opts *Options, source Source, names []string, format string) (*layout, error) {
	l := &layout{
		opts: opts, decode: decoders[opts.Encoding], hive: format == Hive,
		named: names != nil, width: len(names), exact: names != nil,
	}
	for _, column := range source.partition {
		if matches := matchName(names, string(column.Name)); len(matches) == 0 {
			l.names, l.constants = append(l.names, string(column.Name)), append(l.constants, column.Cell)
		}
	}
	l.names = append(l.names, names...)
	err := l.resolve()
	if err == nil {
		err = l.fillRoles(format)
	}
	if err == nil {
		err = l.nameFields()
	}
	if err != nil {
		return nil, fault.Usagef("%s: %w", source.Name, err)
	}
	return l, nil
}

// resolve finds the columns that the flags mention.
func (l *layout) resolve() (err error) {
	find := func(column string) (i int) {
		if column == "" || err != nil {
			return none
		}
		i, err = l.find(column)
		return i
	}
	var key []string
	l.keyTexts, key, err = l.opts.keyParts()
	for _, column := range key {
		l.key = append(l.key, find(column))
	}
	for _, column := range l.opts.Value {
		l.values = append(l.values, find(column))
	}
	l.field, l.score = find(l.opts.Field), find(l.opts.Score)
	l.vector, l.ttl = find(l.opts.Vector), find(l.opts.TTLColumn)
	return err
}

func (l *layout) find(column string) (int, error) {
	if n, ok := columnNumber(column); ok {
		if l.named && n > l.width {
			return none, fault.Usagef("there is no column %d among %s", n, listNames(l.names))
		}
		l.width = max(l.width, n)
		return len(l.constants) + n - 1, nil
	}
	switch matches := matchName(l.names, column); len(matches) {
	case 0:
		return none, fault.Usagef("there is no column %s among %s", fault.Quote(column), listNames(l.names))
	case 1:
		return matches[0], nil
	}
	return none, fault.Usagef("several columns are named %s: give the number of one", fault.Quote(column))
}

// matchName lists the names that equal name or, failing that, differ only in letter case.
func matchName(names []string, name string) []int {
	var exact, folded []int
	name = strings.TrimSpace(name)
	for i, other := range names {
		if other = strings.TrimSpace(other); other == name {
			exact = append(exact, i)
		} else if strings.EqualFold(other, name) {
			folded = append(folded, i)
		}
	}
	if exact != nil {
		return exact
	}
	return folded
}

// fillRoles gives the parts that no flag names to the unused columns, in the default form's order.
func (l *layout) fillRoles(format string) error {
	opts, keyGiven := l.opts, len(l.key) > 0
	if !keyGiven {
		l.key = []int{l.takeUnused()}
	}
	l.spread = opts.Type == value.Hash && l.field == none && keyGiven && !opts.Remove
	if l.vector != none && l.values != nil && !slices.Contains(l.values, l.vector) {
		return fault.Usagef("--vector names a column that --value leaves out")
	}
	if l.spread {
		l.takeOthers()
		return nil
	}
	if l.values == nil && l.vector != none {
		l.values = []int{l.vector}
	}
	var guessed []string
	// A map brings its own fields or scores.
	mayBeMap := len(opts.Value) == 1 && (format == JSONL || format == Parquet || format == Hive)
	if opts.Type == value.Hash && l.field == none && !mayBeMap {
		l.field, guessed = l.takeUnused(), append(guessed, "--field")
	}
	if opts.Type == value.ZSet && l.score == none && !mayBeMap && !opts.Remove {
		l.score, guessed = l.takeUnused(), append(guessed, "--score")
	}
	if opts.Remove && (opts.Type == value.String || l.field != none) {
		l.values = nil
	} else if l.values == nil {
		l.values, guessed = []int{l.takeUnused()}, append(guessed, "--value")
	}
	l.expands = opts.Type != value.String && l.field == none
	// A guess is safe only if it leaves no column over.
	l.exact = l.exact || guessed != nil || len(opts.references()) == 0
	own := len(l.names) - len(l.constants)
	tooFew, tooMany := l.named && l.width > own, guessed != nil && l.unused() < len(l.constants)+l.width
	switch {
	case !tooFew && !tooMany:
		return nil
	case format == JSONL || !l.named:
		return fault.Usagef("say what to store with %s", strings.Join(guessed, " and "))
	case tooFew:
		return fault.Usagef("the columns %s are too few for --type %s", listNames(l.names), opts.Type)
	}
	return fault.Usagef("say what to store with %s: the columns are %s", strings.Join(guessed, " and "), listNames(l.names))
}

func (l *layout) takeOthers() {
	if l.allOthers = l.values == nil; !l.allOthers {
		return
	}
	for i := range l.names {
		if !slices.Contains(l.key, i) && i != l.ttl {
			l.values = append(l.values, i)
		}
	}
}

func (l *layout) used(i int) bool {
	return slices.Contains(l.key, i) || slices.Contains(l.values, i) || i == l.field || i == l.score || i == l.ttl
}

// unused is the first of the source's own columns that plays no part. It may lie past the last.
func (l *layout) unused() int {
	i := len(l.constants)
	for l.used(i) {
		i++
	}
	return i
}

func (l *layout) takeUnused() int {
	i := l.unused()
	l.width = max(l.width, i+1-len(l.constants))
	return i
}

// nameFields names the values, where they become fields of a hash or members of a JSON object.
func (l *layout) nameFields() error {
	if !l.spread && len(l.values) < 2 {
		return nil
	}
	if !l.named {
		return fault.Usagef("the columns need names to become fields: give --header or --columns, " +
			"or pick one column each with --field and --value")
	}
	seen := make(map[string]bool, len(l.values))
	for _, i := range l.values {
		name := l.names[i]
		if seen[name] && name != "" {
			return fault.Usagef("two columns would be stored as %s: rename them with --header --columns", fault.Quote(name))
		}
		if len(name) > maxName {
			return fault.Usagef("the column name %s is longer than %d bytes", fault.Quote(name), maxName)
		}
		seen[name] = true
		l.fieldNames = append(l.fieldNames, []byte(name))
	}
	return nil
}

// label is how messages refer to a column.
func (l *layout) label(i int) string {
	if i < len(l.names) && l.names[i] != "" {
		return "column " + fault.Quote(l.names[i])
	}
	return "column " + strconv.Itoa(i+1-len(l.constants))
}

func listNames(names []string) string {
	const most = 30
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fault.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, ", ")
}
