package redistest

import (
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// Ports and their Cluster bus ports lie below the range that the kernel gives
// to outgoing connections, so none is taken while a server restarts.
const (
	firstPort = 12000
	busOffset = 10000
)

// FreePort reserves a loopback TCP port, and its Cluster bus port, until cleanup.
// The reservation is a UDP socket with the same number, which other test
// processes see and which ends with this one.
func FreePort(t T) int {
	t.Helper()
	for range 1000 {
		port := firstPort + rand.IntN(busOffset)
		reservation, err := net.ListenPacket("udp", loopback(port))
		if err != nil {
			continue
		}
		if canListen(port) && canListen(port+busOffset) {
			t.Cleanup(func() { _ = reservation.Close() })
			return port
		}
		_ = reservation.Close()
	}
	t.Fatalf("redistest: found no free port")
	return 0
}

func canListen(port int) bool {
	// Bound but never listening, so that a copy in a child forked meanwhile does not block the server.
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	syscall.CloseOnExec(fd)
	return syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) == nil &&
		syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}

// The watchdog's stdin ends without a line only if its parent has died.
const watchdogScript = `read -r _ || { kill -9 "-$1"; rm -rf "$2"; }`

// A process is a program in a process group of its own, so that its forks die with it.
type process struct {
	pid      int
	logPath  string
	exited   chan struct{}
	lifeline io.WriteCloser
}

// spawn runs a program in dir, where its output goes to a log.
func spawn(t T, dir, program string, args ...string) *process {
	t.Helper()
	p := &process{logPath: filepath.Join(dir, "log"), exited: make(chan struct{})}
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(t, err)
	defer log.Close()

	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	p.pid = cmd.Process.Pid

	watchdog := exec.Command("/bin/sh", "-c", watchdogScript, "watchdog", strconv.Itoa(p.pid), dir)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if p.lifeline, err = watchdog.StdinPipe(); err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		_ = cmd.Process.Kill()
		must(t, err)
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
		p.dismissWatchdog()
		_ = watchdog.Wait()
	}()
	return p
}

func (p *process) dismissWatchdog() { _, _ = io.WriteString(p.lifeline, "\n") }

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) signal(sig syscall.Signal) {
	if p.running() {
		_ = syscall.Kill(-p.pid, sig)
	}
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

// awaitListening fails at once, with the log, if the program exits instead.
func (p *process) awaitListening(t T, addr string) {
	t.Helper()
	Eventually(t, func() error {
		if !p.running() {
			t.Fatalf("redistest: the server for %s exited:\n%s", addr, p.log())
		}
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
