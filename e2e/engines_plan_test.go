//go:build engines

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shardload/internal/redistest"
)

func TestEnginesRunWhatPlanPrints(t *testing.T) {
	t.Parallel()
	target, input, tools := startEngineTarget(t), filepath.Join(t.TempDir(), "it's [an] input"), redistest.ToolsDir()
	// The list shows the order of files, which is neither that of their sizes nor of their URLs.
	for i, name := range []string{"b/x.csv", "a!.csv", "a b.csv", "b+.csv", "a.csv", "../extra.csv"} {
		rows := fmt.Sprintf("1;%s\n2;\"Alan;\n\nM.\"\r\n3;cr\rinside \xff\n", name+strings.Repeat("!", i))
		saveAs(t, filepath.Join(input, name), "id;full name\n"+rows)
	}
	flags := []string{"--type", "list", "--key", "id", "--value", "full name", "--prefix", awkwardText, input, filepath.Join(input, "../extra.csv")}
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
