package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"shardload/internal/redistest"
)

// Usage is what a program and its children took.
type Usage struct {
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpu_seconds"`
	PeakMB     float64 `json:"peak_mb"` // resident in the largest process, in units of 2^20 bytes
}

// A child inherits its parent's peak memory as its own. So Run starts this
// program afresh, still small, as a meter that starts the measured one.
const meterArg = "-run-as-meter"

// MeterMain must be the first call in main. In a meter, it does not return.
func MeterMain() {
	if len(os.Args) < 3 || os.Args[1] != meterArg {
		return
	}
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stderr, os.Stderr
	start := time.Now()
	err := cmd.Run()
	if err == nil {
		state := cmd.ProcessState
		usage := Usage{time.Since(start).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), peakMB(state)}
		err = json.NewEncoder(os.Stdout).Encode(usage)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func peakMB(state *os.ProcessState) float64 {
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "darwin" { // in bytes, not KB
		return peak / (1 << 20)
	}
	return peak / (1 << 10)
}

// Run measures a program, which must exit 0. Its output is shown only if it
// does not. It sees no SHARDLOAD_ variable, so its flags are the defaults.
func Run(stdin io.Reader, program string, args ...string) (Usage, error) {
	var usage Usage
	self, err := os.Executable()
	if err != nil {
		return usage, err
	}
	var output bytes.Buffer
	cmd := exec.Command(self, append([]string{meterArg, program}, args...)...)
	cmd.Stdin, cmd.Stderr = stdin, &output
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SHARDLOAD_") })
	report, err := cmd.Output()
	if err != nil {
		return usage, fmt.Errorf("%s failed:\n%s", program, output.Bytes()[max(0, output.Len()-2000):])
	}
	err = json.Unmarshal(report, &usage)
	return usage, err
}

// Run is the function Run, and ends the scope on an error.
func (s *Scope) Run(stdin io.Reader, program string, args ...string) Usage {
	usage, err := Run(stdin, program, args...)
	s.Check(err)
	return usage
}

// PipeArgs makes redis-cli send its stdin to server. It exits 1 on any error reply.
func PipeArgs(server *redistest.Server) []string {
	return []string{"-h", "127.0.0.1", "-p", strconv.Itoa(server.Port), "--pipe"}
}

// Pipe measures redis-cli --pipe on a file of RESP.
func (s *Scope) Pipe(server *redistest.Server, path string) Usage {
	return s.Run(s.Open(path), redistest.CLIPath(s), PipeArgs(server)...)
}

// KeyCount is the number of keys on all the servers.
func KeyCount(servers []*redistest.Server) (keys int) {
	for _, server := range servers {
		keys += int(server.Do("DBSIZE").(int64))
	}
	return keys
}
