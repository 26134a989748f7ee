//go:build engines

package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"shardload/internal/redistest"
)

// spark is a local session that runs pieces of Python, and has the Scala example on its class path.
type spark struct {
	process  *process
	requests *json.Encoder
	replies  *os.File
	target   engineTarget
}

// names are variables for a piece of Python, besides spark, sc, F, shardload and redis.
type names map[string]any

const quickJVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

var compileExample sync.Once

// sparkHome makes a folder that links to the installed Spark, since workers write to their home.
func sparkHome(t *testing.T) (home string) {
	parts, _ := filepath.Glob(redistest.ToolsDir() + "/spark/lib/python*/site-packages/pyspark/*")
	if len(parts) == 0 {
		t.Fatal("no Spark: run scripts/install-engines.sh spark")
	}
	home = t.TempDir()
	for _, part := range parts {
		if err := os.Symlink(part, filepath.Join(home, filepath.Base(part))); err != nil {
			t.Fatal(err)
		}
	}
	return home
}

func startSpark(t *testing.T, master string) spark {
	home, example := sparkHome(t), filepath.Join(binDir, "example.jar")
	compileExample.Do(func() {
		start(t, exec.Command("java", append(strings.Fields(quickJVM), "-cp", home+"/jars/*", "scala.tools.nsc.Main", "-usejavacp",
			"-Werror", "-d", example, repoPath(t, "scripts/ShardloadExample.scala"))...)).wait().wantStatus(t, 0)
	})
	replies, replyEnd, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer replyEnd.Close()
	python := redistest.ToolsDir() + "/spark/bin/python"
	cmd := exec.Command(python, repoPath(t, "e2e/testdata/engines/spark_session.py"))
	cmd.Dir, cmd.ExtraFiles = t.TempDir(), []*os.File{replyEnd}
	// In the C locale a JVM's charset is ASCII. The session's time zone must not show in the data either.
	cmd.Env = append(command("loader").Env, "LC_ALL=C", "SPARK_LOCAL_IP=127.0.0.1", "SHARDLOAD_BIN="+binDir,
		"PYTHONPATH="+repoPath(t, "scripts"), "PYSPARK_PYTHON="+python, "SPARK_HOME="+home, "SPARK_SCALA_VERSION=2.13",
		"PYSPARK_SUBMIT_ARGS=--master "+master+" --jars "+example+" --driver-java-options '"+quickJVM+
			"' -c 'spark.executor.extraJavaOptions="+quickJVM+"'"+
			" -c spark.ui.enabled=false -c spark.ui.showConsoleProgress=false -c spark.sql.session.timeZone=Asia/Seoul pyspark-shell")
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	s := spark{start(t, cmd), json.NewEncoder(stdin), replies, startEngineTarget(t)}
	t.Cleanup(func() {
		stdin.Close()
		select {
		case <-s.process.exited:
		case <-time.After(time.Minute):
		}
	})
	return s
}

// try runs code, and returns the JSON of its variable "result", or else the exception. A job that hangs fails the test.
func (s spark) try(t *testing.T, code string, given names) (result json.RawMessage, exception string) {
	t.Helper()
	var reply struct {
		Result json.RawMessage
		Error  string
	}
	all := names{"redis": s.target.Addr, "bin": binDir}
	maps.Copy(all, given)
	s.replies.SetReadDeadline(time.Now().Add(2 * time.Minute))
	err := s.requests.Encode(names{"code": code, "names": all})
	if err == nil {
		err = json.NewDecoder(s.replies).Decode(&reply)
	}
	if err != nil {
		t.Fatalf("Spark gave no answer: %v\n%s", err, &s.process.stderr)
	}
	return reply.Result, reply.Error
}

// do runs code that must not raise. Its result, if any, is a receipt.
func (s spark) do(t *testing.T, code string, given names) (receipt engineReceipt) {
	t.Helper()
	result, exception := s.try(t, code, given)
	if exception != "" {
		t.Fatalf("%.4000s", exception)
	}
	if err := json.Unmarshal(result, &receipt); err != nil {
		t.Fatal(err)
	}
	return receipt
}

func TestEnginesSpark(t *testing.T) {
	t.Parallel()
	s := startSpark(t, "local[2]")
	for _, shape := range jobShapes(1) {
		t.Run("lines-"+shape.String(), func(t *testing.T) { s.testRows(t, shape, pythonLines) })
	}
	for _, shape := range jobShapes(4) {
		t.Run("frame-"+shape.String(), func(t *testing.T) { s.testRows(t, shape, pythonFrame) })
	}
	for _, shape := range jobShapes(3) {
		t.Run("scala-"+shape.String(), func(t *testing.T) { s.testRows(t, shape, scalaLines) })
	}
	t.Run("files", s.testFiles)
	t.Run("values", s.testValues)
	t.Run("records", s.testRecords)
	t.Run("failures", s.testFailures)
	t.Run("unshuffled", s.testUnshuffled)
	t.Run("secrets", s.testSecrets)
	t.Run("dataset", s.testDataset)
}

// testFiles loads lists, which show any change in the order of files or rows.
func (s spark) testFiles(t *testing.T) {
	input, tables := engineInput(t, "list", true), t.TempDir()
	s.do(t, `
import shardload_files
result = shardload.load(shardload_files.lines(spark, input), redis=redis, type="list")`, names{"input": input})
	s.target.wantAsLoader(t, "--type", "list", input)
	s.do(t, `
import shardload_files
rows = spark.range(0, 300, 1, 3).where("id % 100 <= id / 3").selectExpr("id % 7 AS k", "id AS v")
rows.write.mode("overwrite").parquet(tables)
result = shardload.load(shardload_files.parquet(spark, tables), redis=redis, type="list")`, names{"tables": tables})
	s.target.wantAsLoader(t, "--type", "list", tables)
}

// In local mode tasks share the driver's folder. Here an executor is a process that has only what was shipped.
func TestEnginesSparkWithExecutor(t *testing.T) {
	s := startSpark(t, "local-cluster[1,2,1024]")
	t.Run("frame", func(t *testing.T) { s.testRows(t, jobShape{"list", 3}, pythonFrame) })
	t.Run("secrets", s.testSecrets)
}

// Three ways to load the files in input.
const (
	readLines = `
import pathlib
files = [path.read_bytes().split(b"\n")[:-1] for path in sorted(pathlib.Path(input).iterdir())]
lines = sc.parallelize(files, len(files)).flatMap(iter)
`
	pythonLines = readLines + `result = shardload.load(lines, redis=redis, type=kind, partitions=partitions)`
	pythonFrame = readLines + `
width = 3 if kind in ("hash", "zset") else 2
frame = lines.map(lambda line: line.split(b"\t", width - 1)).toDF(", ".join(f"c{i} binary" for i in range(width)))
result = shardload.load(frame, redis=redis, type=kind, partitions=partitions)`
	runScala = `
def scala(*words):
    args = sc._gateway.new_array(sc._jvm.String, len(words))
    args[:] = words
    return sc._jvm.ShardloadExample.run(sc._jsc.sc(), args)
`
	scalaLines = runScala + `
import json
receipts = [json.loads(line) for line in scala(bin, input, str(partitions), "--redis", redis, "--type", kind)]
assert len(receipts) == partitions
result = {"complete": True, "rows": sum(r["rows"] for r in receipts), "keys": sum(r["keys"] for r in receipts)}`
)

func (s spark) testRows(t *testing.T, shape jobShape, code string) {
	input := engineInput(t, shape.kind, true)
	got := s.do(t, code, names{"input": input, "kind": shape.kind, "partitions": shape.partitions})
	if want := s.target.wantAsLoader(t, input, "--type", shape.kind); got != want {
		t.Errorf("the receipt is %+v, want %+v", got, want)
	}
}

func (s spark) testRecords(t *testing.T) {
	got := s.do(t, `
rows = [{"id": 1, "name": "Ada"}, {"id": 2, "name": None, "city": "Seoul"}, {"id": 3}, {"name": "nobody"}]
result = shardload.load(sc.parallelize(rows, 2), redis=redis, type="hash", key="id", max_bad_rows=1)`, nil)
	rows := engineFile(t, filepath.Join(t.TempDir(), "rows.csv"), "id,name,city\n1,Ada,\n2,,Seoul\n3,,\n,nobody,\n")
	if want := s.target.wantAsLoader(t, rows, "--type", "hash", "--key", "id", "--max-bad-rows", "1"); got != want {
		t.Errorf("the receipt is %+v, want %+v", got, want)
	}
}

func (s spark) testFailures(t *testing.T) {
	const ids = `ids = spark.range(0, 4000, 1, 2)` + "\n"
	full := redistest.Start(t, "maxmemory 1")
	for _, c := range []struct{ name, code, want string }{
		{"upstream raises in Python", `shardload.load(sc.range(4000, numSlices=2).map(lambda n: f"k{n}\t{1 / (3999 - n)}"), redis=redis)`, "ZeroDivisionError"},
		{"upstream raises in SQL", ids + `shardload.load(ids.selectExpr("id", "if(id = 3999, raise_error('no such user'), 'v')"), redis=redis)`, "no such user"},
		{"bad row", ids + `shardload.load(ids.selectExpr("id", "'n/a' s", "id m"), redis=redis, type="zset")`, `score "n/a" in column "s" is not a number`},
		{"unknown flag", ids + `shardload.load(ids, redis=redis, tpye="set")`, "unknown flag --tpye"},
		{"reducer fails", ids + `shardload.load(ids.selectExpr("id", "id v"), redis=full)`, "LoadError: reducer: "},
		{"reducer fails under Scala", runScala + `scala(bin, input, "2", "--redis", full)`, "Subprocess exited with status 1"},
		{"type with no text", ids + `shardload.load(ids.selectExpr("id", "interval 1 day i"), redis=redis)`, "column 'i': interval day cannot be stored"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, exception := s.try(t, c.code, names{"full": full.Addr, "input": engineInput(t, "string", true)})
			wantMention(t, exception, c.want)
			if data := s.target.take(t); len(data) > 0 {
				t.Errorf("%d keys were written", len(data))
			}
		})
	}
}

// Each partition has its rows grouped, so only the reducers together can tell that keys are split.
func (s spark) testUnshuffled(t *testing.T) {
	defer s.target.take(t)
	logged := len(s.process.stderr.String())
	// The rate makes sure that the two run at once.
	_, exception := s.try(t, `
rows = spark.range(0, 400000, 1, 2).selectExpr("concat('k', id % 200000 div 4, '\t', id)")
shardload._java_lines(rows).pipe([bin + "/reducer", "--redis", redis, "--type", "set", "--max-rate", "2000"]).collect()`, nil)
	wantMention(t, exception, "Subprocess exited with status")
	wantMention(t, s.process.stderr.String()[logged:], "partitioner")
}

func (s spark) testSecrets(t *testing.T) {
	server := startGuardedServer(t)
	given := names{
		"files": server.files, "address": server.TLSAddr, "password": enginePassword, "text": awkwardText,
		"config": engineFile(t, filepath.Join(t.TempDir(), "job.toml"), "tls_ca = '"+server.files["tls-ca"]+"'\n"),
		"input":  engineFile(t, filepath.Join(t.TempDir(), "rows"), "1\t2\n"),
	}
	s.do(t, `del files["tls-ca"]
shardload.load(spark.sql("select 1, 2"), redis=address, prefix=text, config=config, **files)`, given)
	if got := server.Do("GET", awkwardText+"1"); got != "2" {
		t.Errorf("the key holds %v, and the server has %v", got, server.Do("KEYS", "*"))
	}

	s.do(t, runScala+`scala(bin, input, "1", "--redis", address, "--prefix", "a 'b' ",
    *(word for flag, path in files.items() for word in ("--" + flag, path)))`, given)
	if got := server.Do("GET", "a 'b' 1"); got != "2" {
		t.Errorf("under Scala the key holds %v, and the server has %v", got, server.Do("KEYS", "*"))
	}

	// Without its certificates the reducer fails, and Spark quotes the command.
	_, exception := s.try(t, `
try:
    shardload.load(spark.sql("select 1, 2"), redis=f"rediss://:{password}@{address}")
except shardload.LoadError as error:
    raise Exception(f"{error} from {error.__cause__}")`, given)
	wantMention(t, exception, "certificate")
	if strings.Contains(exception+s.process.stderr.String(), enginePassword) {
		t.Error("the password is in the exception or the log")
	}
}

func (s spark) testDataset(t *testing.T) {
	defer s.target.take(t)
	const night = `
receipt = shardload.load(sc.parallelize(rows, 2), redis=redis, dataset="ctr", partitions=3, grace=0, **flags)
assert receipt["version"] == version, receipt`
	s.do(t, night, names{"rows": []string{"k\tmonday"}, "version": "1", "flags": names{}})
	s.target.wantCurrent(t, "ctr", "1", "k", "monday")
	s.do(t, night, names{"rows": []string{"k\t화요일"}, "version": "tue",
		"flags": names{"dataset_version": "tue", "layout": "packed", "expect_keys": 5000, "retire_previous": true}})
	s.target.wantCurrent(t, "ctr", "tue", "k", "화요일")
	for want, rows := range map[string][]string{"partitioner: ": {"k\twednesday", "\tno key"}, "loader: ": {}} {
		_, exception := s.try(t, night, names{"rows": rows, "flags": names{}})
		wantMention(t, exception, "LoadError: "+want)
		s.target.wantCurrent(t, "ctr", "tue", "k", "화요일")
	}
}
