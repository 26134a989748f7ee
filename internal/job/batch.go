package job

import (
	"os"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory. It keeps a small heap from being collected at every
// megabyte, which shows in "make bench ONLY=reducer/list".
var ballast []byte

// RunAsBatch suits the process to a load. Its heap is long-lived buffers without pointers:
// collecting is cheap, and the default would let it double.
func RunAsBatch() {
	if os.Getenv("GOGC") == "" && ballast == nil {
		ballast = make([]byte, 32<<20)
		debug.SetGCPercent(25)
	}
	scheduleAsBatch()
}
