package job

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"shardload/internal/fleet"
	"shardload/internal/shuffle"
)

// Routing is what the partitioners and reducers of a job must agree on. It lacks the partitions and the source.
func (f *Flags) Routing() (shuffle.WriterOptions, error) {
	var opts shuffle.WriterOptions
	given := givenFlags(f.Rows)
	maps.Copy(given, givenFlags(f.Dataset))
	if f.Incremental() {
		given["mode"] = f.Writes.Mode
	}
	if f.Writes.Combine.Numeric() { // the partitioner checks that the contents are numbers
		given["combine"] = f.Writes.Combine.String()
	}
	for _, mayDiffer := range []string{"max-bad-rows", "rejects", "expect-rows"} {
		delete(given, mayDiffer)
	}
	if f.Target.Shards != "" {
		shards, err := fleet.ReadShards(f.Target.Shards)
		if err != nil {
			return opts, err
		}
		opts.Router, opts.Shards = shards.Layout.Router, len(shards.Layout.Shards)
		given["shards"] = fmt.Sprint(shards.Scheme)
	}
	opts.Flags = shuffle.NewFlags(given)
	return opts, nil
}

// ParsingFlags names the flags that say only how to find values in rows.
// Routed lines hold the values, so a reducer can do without them.
func (f *Flags) ParsingFlags() (names []string) {
	for field := range reflect.TypeOf(f.Rows).Fields() {
		names = append(names, flagName(field))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "type" || name == "prefix" })
}

// givenFlags lists the flags of a group that are not at their defaults.
func givenFlags(group any) map[string]string {
	given := map[string]string{}
	for field, v := range reflect.ValueOf(group).Fields() {
		if !field.IsExported() || field.Tag.Get("kong") == "-" || v.IsZero() {
			continue
		}
		if text := fmt.Sprint(reflect.Indirect(v)); text != field.Tag.Get("default") {
			given[flagName(field)] = text
		}
	}
	return given
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

func flagName(field reflect.StructField) string {
	return cmp.Or(field.Tag.Get("name"), strings.ToLower(wordStart.ReplaceAllString(field.Name, "$1-$2")))
}
