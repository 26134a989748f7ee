package job

import (
	"shardload/internal/fault"
	"shardload/internal/group"
	"shardload/internal/write"
)

// CareFlags bound what a load may ask of the servers and of this machine.
type CareFlags struct {
	MaxRate       float64  `placeholder:"N" help:"Write at most N keys a second, all tasks together."`
	MinReplicas   *int     `placeholder:"N" help:"Write only to masters with at least N replicas online. All online replicas confirm each write in any case."`
	AllowEviction bool     `help:"Go on when a master must evict keys to make room, as when warming a cache."`
	RetryFor      Duration `default:"2m" placeholder:"TIME" help:"Give up when a fault has stopped all progress for this long (2m)."`
	Memory        Size     `default:"512MiB" placeholder:"SIZE" help:"Rows to hold while grouping, before spilling to disk (512MiB)."`
	TempDir       string   `placeholder:"DIR" help:"Where to spill. By default the system's folder for temporary files."`
}

const leastMemory = 1 << 20

func (f CareFlags) apply(opts *write.Options) error {
	switch {
	case !(f.MaxRate >= 0):
		return fault.Usagef("--max-rate must be above 0")
	case f.MinReplicas != nil && *f.MinReplicas < 0:
		return fault.Usagef("--min-replicas must be 0 or more")
	case f.Memory < leastMemory:
		return fault.Usagef("--memory must be at least 1MiB")
	}
	opts.MaxRate, opts.MinReplicas = f.MaxRate, f.MinReplicas
	opts.AllowEviction, opts.RetryFor = f.AllowEviction, f.RetryFor.Duration
	return nil
}

// NewSpool makes a spool within --memory and --temp-dir.
func (f CareFlags) NewSpool(joining group.Joining) *group.Spool {
	return group.NewSpool(f.spoolOptions(joining))
}

func (f CareFlags) spoolOptions(joining group.Joining) group.Options {
	return group.Options{Joining: joining, Memory: int(f.Memory), TempDir: f.TempDir}
}
