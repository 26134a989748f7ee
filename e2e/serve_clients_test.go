//go:build clients

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"shardload/internal/redistest"
)

// make test-clients installs the clients and runs this.
func TestServeToRedisPyAndJedis(t *testing.T) {
	tools, classes := filepath.Join(redistest.ToolsDir(), "clients"), t.TempDir()
	classPath := filepath.Join(tools, "jars/*") + ":" + classes
	if output, err := exec.Command("javac", "-cp", classPath, "-d", classes, "../testdata/clients/Read.java").CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, output)
	}
	eachServedCase(t, servedCases[:6], func(c servedCase, served, plain string) {
		compareOutput(t, c, served, plain, func(host, port string) *exec.Cmd {
			return exec.Command(filepath.Join(tools, "python/bin/python"), "../testdata/clients/read.py", host, port)
		})
		compareOutput(t, c, served, plain, func(host, port string) *exec.Cmd {
			return exec.Command("java", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-cp", classPath, "Read", host, port)
		})
	})
}
