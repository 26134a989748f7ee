// Package hadoop knows what Hadoop Streaming tells a task through its environment, and what a task
// may tell it through stderr.
package hadoop

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"shardload/internal/fault"
)

// Task is the attempt that this process is part of. Outside Hadoop it is the zero Task.
type Task struct {
	Attempt   string // such as attempt_1700000000000_0001_r_000003_1
	IsMap     bool
	Number    int // among the maps or among the reduces, from 0
	Count     int // of those; 0 if unknown
	Reduces   int
	Streaming bool // whether there is such an attempt
}

// Current reads the environment.
func Current() Task {
	// Hive passes on the properties too, but shuffles by its own rules.
	if _, inHive := os.LookupEnv("HIVE_SCRIPT_OPERATOR_ID"); inHive {
		return Task{}
	}
	t := Task{
		Attempt: property("mapreduce.task.attempt.id"),
		Reduces: number("mapreduce.job.reduces", 0),
		Number:  number("mapreduce.task.partition", -1),
	}
	t.Streaming = t.Attempt != ""
	t.IsMap = property("mapreduce.task.ismap") == "true" || strings.Contains(t.Attempt, "_m_")
	if t.Count = t.Reduces; t.IsMap {
		t.Count = number("mapreduce.job.maps", 0)
	}
	if t.Number < 0 || t.Number >= t.Count {
		t.Number, t.Count = 0, 0
	}
	return t
}

// property is the value of a job's property, or empty.
func property(name string) string { return os.Getenv(strings.ReplaceAll(name, ".", "_")) }

func number(name string, otherwise int) int {
	if n, err := strconv.Atoi(strings.TrimSpace(property(name))); err == nil {
		return n
	}
	return otherwise
}

// Rank is text whose byte order is that of the maps' splits in the input: by -input, then by path,
// then by offset. It is empty if the split is not of one file, or of one -input.
// The maps' own numbers go by size.
func (Task) Rank() string {
	file, start := property("mapreduce.map.input.file"), number("mapreduce.map.input.start", -1)
	if file == "" || start < 0 {
		return ""
	}
	input, known := inputOf(file, property("mapreduce.input.fileinputformat.inputdir"))
	if !known {
		return ""
	}
	// A space sorts before any other character of a name, as a folder's files do before its longer-named neighbour.
	return fmt.Sprintf("%05d %s  %019d", input+1, strings.ReplaceAll(file, "/", " "), start)
}

// CheckInput refuses a split of a file that "hdfs dfs" has not finished, which Hadoop reads like any other.
func (t Task) CheckInput() error {
	if file := property("mapreduce.map.input.file"); t.IsMap && strings.HasSuffix(file, "._COPYING_") {
		return fault.Inputf("%s: the copy that writes this file is running or has failed", path.Base(file))
	}
	return nil
}

// Timeout is how long Hadoop lets a task be silent, or 0 for ever.
func (Task) Timeout() time.Duration {
	return time.Duration(max(number("mapreduce.task.timeout", 600_000), 0)) * time.Millisecond
}

// ID is the same for all attempts of the task, and for no other task.
func (t Task) ID() string { return t.Attempt[:max(strings.LastIndexByte(t.Attempt, '_'), 0)] }

// MayHaveTwin reports whether another attempt of this reduce may yet start after this one has succeeded.
func (t Task) MayHaveTwin() bool {
	speculates := cmp.Or(property("mapreduce.reduce.speculative"), "true") == "true"
	return !strings.HasPrefix(t.Attempt, "attempt_local") && (speculates || !strings.HasSuffix(t.Attempt, "_0"))
}
