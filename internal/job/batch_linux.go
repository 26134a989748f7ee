package job

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// scheduleAsBatch keeps our threads, which wake for every reply, from pushing a server on this
// machine off its core each time. Their share of the processor stays the same, and new threads inherit it.
// "make bench ONLY=reducer/list" shows the gain.
func scheduleAsBatch() {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if attr, err := unix.SchedGetAttr(id, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
			attr.Policy = unix.SCHED_BATCH
			_ = unix.SchedSetAttr(id, attr, 0) // only speed depends on it
		}
	}
}
