package group

import "golang.org/x/sys/unix"

// preferHugePages spares the page faults that would otherwise take much of the time to fill memory.
func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
