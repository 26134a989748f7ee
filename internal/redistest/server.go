package redistest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

// A Server is one running Redis or Valkey.
type Server struct {
	Addr    string // 127.0.0.1:Port
	Port    int
	TLSAddr string        // set if the config came from Certs.Config
	Dir     string        // its working directory
	Client  *redis.Client // speaks RESP2 to Addr, and knows the config's requirepass

	t       T
	tlsPort int
	config  []string // as the caller gave it
	command []string
	process *process
}

// Start starts a standalone server with DEBUG enabled and no persistence.
func Start(t T, config ...string) *Server {
	t.Helper()
	return StartProgram(t, ServerPath(t), config...)
}

// StartProgram is Start for a server other than the one under test.
func StartProgram(t T, program string, config ...string) *Server {
	t.Helper()
	defaults := []string{`save ""`, "appendonly no", "repl-diskless-sync-delay 0"}
	version, err := exec.Command(program, "--version").Output()
	must(t, err)
	if !strings.Contains(string(version), " v=6.") { // which allows DEBUG, and refuses the setting
		defaults = append(defaults, "enable-debug-command yes")
	}
	return launch(t, program, defaults, config)
}

func launch(t T, program string, defaults, config []string, args ...string) *Server {
	t.Helper()
	s := &Server{t: t, Port: FreePort(t), Dir: tempDir(t), config: config}
	s.Addr = loopback(s.Port)
	lines := []string{"bind 127.0.0.1", fmt.Sprint("port ", s.Port)}
	if setting(config, "tls-cert-file") != "" {
		s.tlsPort = FreePort(t)
		s.TLSAddr = loopback(s.tlsPort)
		lines = append(lines, fmt.Sprint("tls-port ", s.tlsPort))
	}
	file := filepath.Join(s.Dir, "redis.conf")
	must(t, os.WriteFile(file, []byte(strings.Join(slices.Concat(lines, defaults, config), "\n")+"\n"), 0o600))
	s.command = append([]string{program, file}, args...)
	s.Client = newClient(t, s.Addr, setting(config, "requirepass"))
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

func newClient(t T, addr, password string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, Password: password, Protocol: 2, DisableIdentity: true, ReadTimeout: patience})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// setting is the last value that config gives to name.
func setting(config []string, name string) string {
	for _, line := range slices.Backward(config) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			return strings.Trim(value, `"`)
		}
	}
	return ""
}

// Kill is kill -9. It returns once the server is gone.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.kill()
	}
}

// Restart kills the server if it runs, and starts it with the same port and
// config. It comes back empty, unless it has an AOF.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	if setting(s.config, "save") == "" { // a full resync or DEBUG RELOAD leaves one behind
		must(s.t, os.RemoveAll(filepath.Join(s.Dir, "dump.rdb")))
	}
	s.process = spawn(s.t, s.Dir, s.command[0], s.command[1:]...)
	s.process.awaitListening(s.t, s.Addr)
	Eventually(s.t, func() error {
		err := s.Client.Ping(ctx).Err()
		if redis.HasErrorPrefix(err, "NOAUTH") || redis.HasErrorPrefix(err, "NOPERM") {
			return nil
		}
		return err
	})
}

// Pause freezes the server with SIGSTOP. Its sockets stay open.
func (s *Server) Pause() { s.process.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (s *Server) Resume() { s.process.signal(syscall.SIGCONT) }

// Detach lets the server outlive this process, if that exits without its
// cleanups. It returns the server's process ID.
func (s *Server) Detach() int {
	s.process.dismissWatchdog()
	return s.process.pid
}

// Log is all that the server has logged.
func (s *Server) Log() string { return s.process.log() }

// Do runs a command that must not fail. A null reply is nil.
func (s *Server) Do(args ...any) any {
	s.t.Helper()
	reply, err := s.Client.Do(ctx, args...).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		s.t.Fatalf("redistest: %s: %.60q: %v", s.Addr, fmt.Sprintf("%v", args), err)
	}
	return reply
}

// Info is one field of INFO, such as "sync_full" or "cmdstat_restore", or "" if there is none.
func (s *Server) Info(field string) string {
	s.t.Helper()
	for line := range strings.Lines(s.text("INFO", "all")) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// CPU is the user and system time that the server has used since it started.
func (s *Server) CPU() time.Duration {
	s.t.Helper()
	return time.Duration((s.InfoNumber("used_cpu_user") + s.InfoNumber("used_cpu_sys")) * float64(time.Second))
}

// InfoNumber is a numeric field of INFO.
func (s *Server) InfoNumber(field string) float64 {
	s.t.Helper()
	number, err := strconv.ParseFloat(s.Info(field), 64)
	if err != nil {
		s.t.Fatalf("redistest: %s: INFO field %s: %v", s.Addr, field, err)
	}
	return number
}

func (s *Server) text(args ...any) string {
	s.t.Helper()
	return fmt.Sprint(s.Do(args...))
}

// await waits until the reply to a command contains want.
func (s *Server) await(want string, args ...any) {
	s.t.Helper()
	Eventually(s.t, func() error {
		reply, err := s.Client.Do(ctx, args...).Result()
		if err == nil && !strings.Contains(fmt.Sprint(reply), want) {
			err = fmt.Errorf("%s: the reply to %v lacks %q:\n%v", s.Addr, args, want, reply)
		}
		return err
	})
}
