package hadoop

import (
	"slices"
	"strings"

	"shardload/internal/fault"
)

// RoutedOptions are the options that a job needs to shuffle routed lines.
const RoutedOptions = "-D stream.num.map.output.key.fields=2 -D mapreduce.partition.keypartitioner.options=-k1,1 " +
	"-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"

const keyFields = "stream.num.map.output.key.fields"

// KeyFields is the number of columns that the shuffle takes as a line's key. To a line that has
// no more than those, it adds a tab.
func (Task) KeyFields() int { return number(keyFields, 1) }

// ExpectsRouted reports whether the job's mapper is the partitioner.
func (t Task) ExpectsRouted() bool {
	// The command is URL-encoded.
	program, _, _ := strings.Cut(property("stream.map.streamprocessor"), "+")
	return t.Streaming && !t.IsMap && strings.HasSuffix(program, "partitioner")
}

// CheckRouted refuses a job whose shuffle would not deliver routed lines as they must be.
func (t Task) CheckRouted() error {
	objection := t.objection()
	switch {
	case !t.Streaming || t.Reduces == 0:
		return nil
	case objection != "":
	case t.KeyFields() != 2:
		objection = describe(keyFields)
	case t.Reduces > 1 && !partitionsByFirstField():
		objection = describePartitioner()
	default:
		return nil
	}
	return fault.Usagef("this Hadoop job would not route and sort the partitioner's lines: %s (run it with %s, and the default separators and comparator)",
		objection, RoutedOptions)
}

// PlainObjection says why the shuffle may not bring all lines with the same first column together,
// or is empty.
func (t Task) PlainObjection() string {
	switch objection := t.objection(); {
	case objection != "" || t.Reduces == 1 || partitionsByFirstField():
		return objection
	case t.KeyFields() != 1:
		return describe(keyFields)
	case property(partitionerClass) != "" && !strings.HasSuffix(property(partitionerClass), ".HashPartitioner"):
		return describePartitioner()
	}
	return ""
}

// objection names a setting that keeps lines from being split at tabs and sorted by their bytes.
func (Task) objection() string {
	for _, separator := range []string{
		"stream.map.output.field.separator", "stream.reduce.input.field.separator", "mapreduce.map.output.key.field.separator",
	} {
		if text := property(separator); text != "" && text != "\t" {
			return describe(separator)
		}
	}
	const comparator, options = "mapreduce.job.output.key.comparator.class", "mapreduce.partition.keycomparator.options"
	switch class := property(comparator); {
	case class == "":
	case !strings.HasSuffix(class, ".KeyFieldBasedComparator"):
		return describe(comparator)
	case !slices.Contains([]string{"", "-k1,2", "-k1,1 -k2,2"}, strings.TrimSpace(property(options))):
		return describe(options)
	}
	return ""
}

const (
	partitionerClass   = "mapred.partitioner.class"
	partitionerOptions = "mapreduce.partition.keypartitioner.options"
	partitionerFields  = "num.key.fields.for.partition" // older, but it wins
)

func hasKeyFieldPartitioner() bool {
	return strings.HasSuffix(property(partitionerClass), ".KeyFieldBasedPartitioner")
}

func partitionsByFirstField() bool {
	if property(partitionerFields) != "" {
		return hasKeyFieldPartitioner() && number(partitionerFields, 0) == 1
	}
	return hasKeyFieldPartitioner() && strings.ReplaceAll(property(partitionerOptions), " ", "") == "-k1,1"
}

func describePartitioner() string {
	switch {
	case !hasKeyFieldPartitioner():
		return describe(partitionerClass)
	case property(partitionerFields) != "":
		return describe(partitionerFields)
	}
	return describe(partitionerOptions)
}

func describe(name string) string {
	if property(name) == "" {
		return name + " is not set"
	}
	return name + " is " + fault.Quote(property(name))
}
