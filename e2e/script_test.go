package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/rogpeppe/go-internal/testscript"

	"shardload/internal/redistest"
)

// scriptCommands are described in docs/development.md. Another file may add more in its init.
var scriptCommands = map[string]func(ts *testscript.TestScript, neg bool, args []string){
	"server":   scriptServer,
	"cluster":  scriptCluster,
	"replica":  scriptReplica,
	"signal":   scriptSignal,
	"redis":    scriptRedis,
	"snapshot": scriptSnapshot,
	"status":   scriptStatus,
}

func TestScript(t *testing.T) { runScripts(t, "../testdata/script") }

func runScripts(t *testing.T, dir string) {
	t.Parallel()
	dependOnSources()
	testscript.Run(t, testscript.Params{
		Dir:                dir,
		Cmds:               scriptCommands,
		RequireUniqueNames: true,
		UpdateScripts:      os.Getenv("UPDATE_SCRIPTS") != "",
		Setup: func(env *testscript.Env) error {
			repository, err := os.Getwd()
			env.Setenv("REPO", repository+"/..")
			env.Setenv("PATH", binDir+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Vars = append(env.Vars, raceOptions)
			env.Values[scriptTargets{}] = map[string]scriptTarget{}
			return err
		},
	})
}

// A scriptTarget is a server, or a Cluster and its seed, that a script has named.
type scriptTarget struct {
	server  *redistest.Server
	cluster *redistest.Cluster
}

// scriptTargets is the key of a script's targets among its values.
type scriptTargets struct{}

func nameTarget(ts *testscript.TestScript, name string, target scriptTarget) {
	ts.Value(scriptTargets{}).(map[string]scriptTarget)[name] = target
	ts.Setenv(name, target.server.Addr)
	ts.Setenv(name+"_PORT", strconv.Itoa(target.server.Port))
}

func namedTarget(ts *testscript.TestScript, name string) scriptTarget {
	target, ok := ts.Value(scriptTargets{}).(map[string]scriptTarget)[name]
	if !ok {
		ts.Fatalf("no server or cluster is named %q", name)
	}
	return target
}

// scriptT lets a script own what redistest starts.
type scriptT struct{ *testscript.TestScript }

func (scriptT) Helper()            {}
func (s scriptT) Cleanup(f func()) { s.Defer(f) }

func scriptUsage(ts *testscript.TestScript, wrong bool, usage string) {
	if wrong {
		ts.Fatalf("usage: %s", usage)
	}
}

func scriptNumber(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}

func scriptServer(ts *testscript.TestScript, neg bool, args []string) {
	scriptUsage(ts, neg || len(args) < 1, "server NAME ['CONFIG LINE'...]")
	nameTarget(ts, args[0], scriptTarget{server: redistest.Start(scriptT{ts}, args[1:]...)})
}

func scriptCluster(ts *testscript.TestScript, neg bool, args []string) {
	scriptUsage(ts, neg || len(args) < 2, "cluster NAME MASTERS ['CONFIG LINE'...]")
	cluster := redistest.StartCluster(scriptT{ts}, scriptNumber(ts, args[1]), 0, args[2:]...)
	nameTarget(ts, args[0], scriptTarget{server: cluster.Masters[0], cluster: cluster})
	for i, master := range cluster.Masters {
		nameTarget(ts, fmt.Sprint(args[0], "_", i), scriptTarget{server: master})
	}
}

func scriptReplica(ts *testscript.TestScript, neg bool, args []string) {
	scriptUsage(ts, neg || len(args) < 2, "replica NAME MASTER ['CONFIG LINE'...]")
	nameTarget(ts, args[0], scriptTarget{server: namedTarget(ts, args[1]).server.StartReplica(args[2:]...)})
}

func scriptSignal(ts *testscript.TestScript, neg bool, args []string) {
	const usage = "signal NAME kill|restart|pause|resume"
	scriptUsage(ts, neg || len(args) != 2, usage)
	s := namedTarget(ts, args[0]).server
	action := map[string]func(){"kill": s.Kill, "restart": s.Restart, "pause": s.Pause, "resume": s.Resume}[args[1]]
	scriptUsage(ts, action == nil, usage)
	action()
}

func scriptRedis(ts *testscript.TestScript, neg bool, args []string) {
	scriptUsage(ts, len(args) < 2, "redis NAME COMMAND [ARG...]")
	target := namedTarget(ts, args[0])
	do := target.server.Client.Do
	if target.cluster != nil {
		do = target.cluster.Client.Do
	}
	var words []any
	for _, arg := range args[1:] {
		words = append(words, arg)
	}
	reply, err := do(context.Background(), words...).Result()
	failed := err != nil && !errors.Is(err, redis.Nil)
	if failed != neg {
		ts.Fatalf("unexpected reply %v, error %v", reply, err)
	}
	if failed {
		fmt.Fprintln(ts.Stderr(), err)
	} else {
		printReply(ts.Stdout(), reply)
	}
}

func printReply(w io.Writer, reply any) {
	switch reply := reply.(type) {
	case nil:
		fmt.Fprintln(w, "(nil)")
	case []any:
		for _, element := range reply {
			printReply(w, element)
		}
	default:
		fmt.Fprintln(w, reply)
	}
}

func scriptSnapshot(ts *testscript.TestScript, neg bool, args []string) {
	scriptUsage(ts, neg || len(args) < 1, "snapshot NAME...")
	var servers []*redistest.Server
	for _, name := range args {
		if target := namedTarget(ts, name); target.cluster != nil {
			servers = append(servers, target.cluster.CurrentMasters()...)
		} else {
			servers = append(servers, target.server)
		}
	}
	data, out := redistest.Snapshot(scriptT{ts}, servers...), ts.Stdout()
	for _, key := range slices.Sorted(maps.Keys(data)) {
		printValue(out, key, data[key])
	}
}

func printValue(w io.Writer, key string, v redistest.Value) {
	fmt.Fprintf(w, "%q %s", key, v.Type)
	if v.Type == "string" {
		fmt.Fprintf(w, " %q", v.String)
	}
	for _, field := range slices.Sorted(maps.Keys(v.Hash)) {
		fmt.Fprintf(w, " %q=%q", field, v.Hash[field])
	}
	for _, z := range v.ZSet {
		fmt.Fprintf(w, " %q=%s", z.Member, strconv.FormatFloat(z.Score, 'f', -1, 64))
	}
	for _, element := range slices.Concat(v.Set, v.List) {
		fmt.Fprintf(w, " %q", element)
	}
	if v.TTL > 0 {
		fmt.Fprint(w, " ttl")
	}
	fmt.Fprintln(w)
}

func scriptStatus(ts *testscript.TestScript, neg bool, args []string) {
	scriptUsage(ts, neg || len(args) < 2, "status N PROGRAM [ARG...]")
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	ts.Check(crashed(ts.ReadFile("stderr")))
	if want := scriptNumber(ts, args[0]); status != want {
		ts.Fatalf("exit status %d, want %d", status, want)
	}
}
