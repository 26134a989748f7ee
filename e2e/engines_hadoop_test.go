//go:build engines

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shardload/internal/redistest"
)

// hadoop is a JVM that runs Hadoop Streaming's local runner. Tasks get its environment, not the launcher's.
type hadoop struct{ dir, port string }

func startHadoop(t *testing.T) hadoop {
	cmd := exec.Command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", filepath.Join(redistest.ToolsDir(), "hadoop/share/hadoop/tools/lib/*"),
		repoPath(t, "e2e/testdata/engines/StreamingServer.java"))
	cmd.Dir, cmd.Env = t.TempDir(), command("reducer").Env
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	jvm := start(t, cmd)
	port, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("Hadoop did not start: %s", jvm.wait().stderr)
	}
	return hadoop{cmd.Dir, strings.TrimSpace(port)}
}

func (h hadoop) run(t *testing.T, program string, args ...string) result {
	cmd := exec.Command(repoPath(t, program), args...)
	cmd.Env = append(command("loader").Env, "STREAMING_PORT="+h.port, "SHARDLOAD_BIN="+binDir,
		"PATH="+repoPath(t, "e2e/testdata/engines")+":"+os.Getenv("PATH"))
	return start(t, cmd).wait()
}

func (h hadoop) launch(t *testing.T, args ...string) result {
	return h.run(t, "scripts/hadoop-load.sh", args...)
}

// plain runs the simplest job, which has no partitioner.
func (h hadoop) plain(t *testing.T, input string, reducers int, flags string) result {
	return h.run(t, "e2e/testdata/engines/mapred", "streaming", "-D", fmt.Sprint("mapreduce.job.reduces=", reducers),
		"-files", binaryPath("reducer"), "-input", input, "-output", filepath.Join(t.TempDir(), "receipts"),
		"-mapper", "cat", "-reducer", "reducer "+flags)
}

func TestEnginesHadoop(t *testing.T) {
	t.Parallel()
	h, target := startHadoop(t), startEngineTarget(t)
	for _, shape := range jobShapes(0) {
		t.Run("launcher-"+shape.String(), func(t *testing.T) { h.testLauncher(t, target, shape) })
	}
	for _, shape := range jobShapes(2) {
		t.Run("plain-"+shape.String(), func(t *testing.T) { h.testPlain(t, target, shape) })
	}
	t.Run("plain-refusals", func(t *testing.T) { h.testPlainRefusals(t, target) })
	t.Run("wrong-shuffle", func(t *testing.T) { h.testWrongShuffle(t, target) })
	t.Run("csv", func(t *testing.T) { h.testCSV(t, target) })
	t.Run("inputs", func(t *testing.T) { h.testInputOrder(t, target) })
	t.Run("secrets", h.testSecrets)
	t.Run("shards", h.testShards)
	t.Run("dataset", func(t *testing.T) { h.testDataset(t, target) })
}

func (h hadoop) testLauncher(t *testing.T, target engineTarget, shape jobShape) {
	input, output := engineInput(t, shape.kind, true), filepath.Join(t.TempDir(), "receipts")
	// Twice as many splits as files, so that order within a file is at stake too.
	h.launch(t, "--input", input, "--output", output, "-D", "mapreduce.job.maps=6",
		"--partitions", strconv.Itoa(shape.partitions), "--redis", target.Addr, "--type", shape.kind).wantStatus(t, 0)
	target.wantAsLoader(t, input, "--type", shape.kind)
	if receipts, _ := filepath.Glob(output + "/part-*"); len(receipts) != shape.partitions {
		t.Errorf("%d reducers ran, want %d", len(receipts), shape.partitions)
	}
}

func (h hadoop) testPlain(t *testing.T, target engineTarget, shape jobShape) {
	input := engineInput(t, shape.kind, false)
	parts, _ := filepath.Glob(input + "/*")
	for _, part := range parts { // Hadoop would end a line there
		rows, _ := os.ReadFile(part)
		engineFile(t, part, strings.ReplaceAll(string(rows), "\r", ""))
	}
	job := h.plain(t, input, shape.partitions, "--redis "+target.Addr+" --type "+shape.kind)
	if shape.kind == "list" {
		wantMention(t, job.wantStatus(t, 1).stderr, "partitioner")
		target.take(t)
		return
	}
	job.wantStatus(t, 0)
	target.wantAsLoader(t, input, "--type", shape.kind)
}

func (h hadoop) testPlainRefusals(t *testing.T, target engineTarget) {
	defer target.take(t)
	for flags, rows := range map[string]string{
		"--type hash":                  "k\tf\t1\nk\tf\t2\n",
		"--type set --key 2 --value 1": "a\tk\nb\tk\n",
	} {
		input := engineFile(t, filepath.Join(t.TempDir(), "rows"), rows)
		wantMention(t, h.plain(t, input, 1, "--redis "+target.Addr+" "+flags).wantStatus(t, 1).stderr, "partitioner")
	}
}

func (h hadoop) testWrongShuffle(t *testing.T, target engineTarget) {
	job := h.run(t, "e2e/testdata/engines/mapred", "streaming", "-D", "mapreduce.job.reduces=3",
		"-input", engineInput(t, "set", true), "-output", filepath.Join(t.TempDir(), "receipts"),
		"-mapper", binaryPath("partitioner")+" --type set", "-reducer", binaryPath("reducer")+" --type set --redis "+target.Addr)
	wantMention(t, job.wantStatus(t, 1).stderr, "stream.num.map.output.key.fields")
	if data := target.take(t); len(data) > 0 {
		t.Errorf("%d keys were written", len(data))
	}
}

// A split that began inside a quoted cell would take its second line for a row.
func (h hadoop) testCSV(t *testing.T, target engineTarget) {
	rows := "id,note\n"
	for id := range 50 {
		rows += fmt.Sprintf("%d,\"a long first line of a cell\nx%d,y\"\n", id, id)
	}
	folder := t.TempDir()
	engineFile(t, folder+"/notes.csv", rows)
	flags := []string{"--type", "hash", "--format", "csv", "--header", "--columns", "id,note", "--key", "id"}
	h.launch(t, append(flags, "--input", folder, "-Dmapreduce.job.maps=7", "--redis", target.Addr)...).wantStatus(t, 0)
	target.wantAsLoader(t, append(flags, folder)...)
}

func (h hadoop) testInputOrder(t *testing.T, target engineTarget) {
	root := t.TempDir()
	var files []string
	for _, name := range []string{"snapshot", "delta-1", "delta-2"} {
		files = append(files, engineFile(t, filepath.Join(root, name), "k\t"+name+"\n"))
	}
	h.launch(t, "--input", files[0], "--input", root+"/delta-{1,2}", "--type", "list", "--redis", target.Addr).wantStatus(t, 0)
	target.wantAsLoader(t, append(files, "--type", "list")...)
}

func (h hadoop) testSecrets(t *testing.T) {
	server := startGuardedServer(t)
	input := engineFile(t, filepath.Join(t.TempDir(), "rows"), "k\tv\n")
	config := engineFile(t, filepath.Join(t.TempDir(), "job.toml"),
		fmt.Sprintf("tls_ca = '%s'\ntls-cert = %q # ours\n", server.files["tls-ca"], server.files["tls-cert"]))
	for _, login := range [][]string{
		{"--redis", server.TLSAddr, "--password-file", server.files["password-file"]},
		{"--redis=rediss://:" + enginePassword + "@" + server.TLSAddr},
	} {
		job := h.launch(t, append(login, "--input", input, "--config", config,
			"--tls-key="+server.files["tls-key"], "--prefix", awkwardText)...).wantStatus(t, 0)
		if got := server.Do("GETDEL", awkwardText+"k"); got != "v" {
			t.Errorf("the key holds %v, and the server has %v", got, server.Do("KEYS", "*"))
		}
		jobXML, _ := os.ReadFile(filepath.Join(h.dir, "job.xml"))
		wantMention(t, string(jobXML), "shardload-tls-ca", "shardload-tls-cert", "shardload-tls-key")
		if strings.Contains(string(jobXML)+job.stderr, enginePassword) {
			t.Error("the password is in job.xml or the log")
		}
	}
}

func (h hadoop) testShards(t *testing.T) {
	even, odd := redistest.Start(t), redistest.Start(t)
	shards := engineFile(t, filepath.Join(t.TempDir(), "fleet.toml"), fmt.Sprintf(
		"scheme = 'mod'\n[[shard]]\nname = 'even'\nmaster = %q\n[[shard]]\nname = 'odd'\nmaster = %q\n", even.Addr, odd.Addr))
	input := engineFile(t, filepath.Join(t.TempDir(), "rows"), "k1\ta\nk2\tb\n")
	h.launch(t, "--input", input, "--shards", shards, "--partitions", "3").wantStatus(t, 0)
	if got := fmt.Sprint(odd.Do("MGET", "k1", "k2"), even.Do("MGET", "k1", "k2")); got != "[a <nil>] [<nil> b]" {
		t.Errorf("the shards hold %s", got)
	}
}

func (h hadoop) testDataset(t *testing.T, target engineTarget) {
	defer target.take(t)
	night := func(rows string, more ...string) result {
		input := engineFile(t, filepath.Join(t.TempDir(), "rows"), rows)
		return h.launch(t, append(more, "--input", input, "--redis", target.Addr, "--dataset", "ctr", "--partitions", "3", "--grace=0")...)
	}
	night("k\tmonday\n").wantStatus(t, 0)
	target.wantCurrent(t, "ctr", "1", "k", "monday")
	night("k\ttuesday\n").wantStatus(t, 0)
	target.wantCurrent(t, "ctr", "2", "k", "tuesday")
	night("k\twednesday\n\tno key\n").wantStatus(t, 1)
	target.wantCurrent(t, "ctr", "2", "k", "tuesday")
	night("k\tthursday\n", "--dataset-version", "thu", "--layout", "packed", "--expect-keys", "5000", "--retire-previous").wantStatus(t, 0)
	target.wantCurrent(t, "ctr", "thu", "k", "thursday")
}
