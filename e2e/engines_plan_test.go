//go:build engines

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"shardload/internal/redistest"
)

func TestEnginesRunWhatPlanPrints(t *testing.T) {
	t.Parallel()
	target, input, tools := startEngineTarget(t), filepath.Join(t.TempDir(), "it's [an] input"), redistest.ToolsDir()
	saveAs(t, filepath.Join(input, "a.csv"), "id;full name;city\n1;Ada;London\n2;\"Alan; M.\";Wilmslow\n")
	saveAs(t, filepath.Join(input, "b.csv"), "id;full name;city\n3;Grace;New York\n")
	flags := []string{"--type", "hash", "--key", "id", "--prefix", awkwardText, input}
	env := []string{
		"SHARDLOAD_BIN=" + binDir, "STREAMING_PORT=" + startHadoop(t).port,
		"PATH=" + repoPath(t, "e2e/testdata/engines") + ":" + tools + "/spark/bin:" + os.Getenv("PATH"),
		"SPARK_HOME=" + sparkHome(t), "SPARK_SCALA_VERSION=2.13", "SPARK_LOCAL_IP=127.0.0.1",
		"PYSPARK_PYTHON=" + tools + "/spark/bin/python", "SPARK_SUBMIT_OPTS=" + quickJVM + " -Dspark.ui.enabled=false",
	}
	for _, c := range askPlan(t, 0, "", append([]string{"--redis", target.Addr}, flags...)...).Commands[2:] {
		t.Log(c.Command)
		inShell(t, likeARelease(t), c.Command, env...).wantStatus(t, 0)
		target.wantAsLoader(t, flags...)
	}
}
