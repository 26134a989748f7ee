package job

import (
	"fmt"
	"strconv"
	"strings"

	"shardload/internal/fault"
	"shardload/internal/shuffle"
)

// TaskFlags say how a job is divided among tasks.
type TaskFlags struct {
	Partitions *int `placeholder:"N" help:"How many reducers the partitioner routes to. Under Hadoop, the job's reducer count. To a reducer it says that empty input was cut off."`
	Part       Part `placeholder:"I/N" help:"This task is number I, from 0, of N. With \"stdin\", a first line \"#shardload part I/N\" says so."`
}

// Validate is called by the parser.
func (f TaskFlags) Validate() error {
	if n := f.Partitions; n != nil && (*n < 1 || *n > shuffle.MaxPartitions) {
		return fault.Usagef("--partitions is %d, wanted 1 to %d", *n, shuffle.MaxPartitions)
	}
	return nil
}

// Part is the value of --part. Count is 0 if it is not given, and until the first line is read if it is InBand.
type Part struct {
	Index, Count int
	InBand       bool
}

// UnmarshalText takes "I/N" or "stdin".
func (p *Part) UnmarshalText(text []byte) error {
	if string(text) == "stdin" {
		*p = Part{InBand: true}
		return nil
	}
	*p = Part{}
	return p.parse(string(text))
}

func (p *Part) parse(text string) error {
	before, after, _ := strings.Cut(text, "/")
	index, indexErr := strconv.ParseUint(before, 10, 31)
	count, countErr := strconv.ParseUint(after, 10, 31)
	if indexErr != nil || countErr != nil || index >= count {
		return fmt.Errorf("%s is not I/N with I from 0 to N-1, as in 0/4", fault.Quote(text))
	}
	p.Index, p.Count = int(index), int(count)
	return nil
}
