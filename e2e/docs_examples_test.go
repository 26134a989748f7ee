package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardload/internal/redistest"
)

// An example is a command in a sh block that uses $REDIS, and the "# text" lines after it.
type example struct {
	command string
	stdout  []string
	notes   []string // the last lines of stderr
}

var (
	shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```")
	timeTaken  = regexp.MustCompile(` in [0-9.]+s\b`)
)

func examplesIn(page string) (examples []example) {
	for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
		if !strings.Contains(block[1], "$REDIS") {
			continue
		}
		for _, line := range outputLines(strings.ReplaceAll(block[1], "\\\n", "")) {
			last := len(examples) - 1
			switch output, isOutput := strings.CutPrefix(line, "# "); {
			case !isOutput:
				examples = append(examples, example{command: line})
			case strings.HasPrefix(output, "loader: "):
				examples[last].notes = append(examples[last].notes, output)
			default:
				examples[last].stdout = append(examples[last].stdout, output)
			}
		}
	}
	return examples
}

func outputLines(text string) []string {
	text = timeTaken.ReplaceAllString(text, " in 0s")
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// A page's examples run in order, in one folder and on one server.
func TestDocsExamples(t *testing.T) {
	var tested []string
	for path, text := range docPages(t) {
		examples := examplesIn(text)
		if len(examples) == 0 {
			continue
		}
		tested = append(tested, path)
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.Symlink(redistest.CLIPath(t), filepath.Join(dir, "redis-cli")); err != nil {
				t.Fatal(err)
			}
			env := append(command("loader").Env, "REDIS="+redistest.Start(t).Addr, "PATH="+binDir+":"+dir+":"+os.Getenv("PATH"))
			for _, e := range examples {
				e.check(t, dir, env)
			}
		})
	}
	for _, path := range []string{"README.md", "docs/loading.md", "docs/incremental.md"} {
		if !slices.Contains(tested, path) {
			t.Errorf("found no examples in %s", path)
		}
	}
}

func (e example) check(t *testing.T, dir string, env []string) {
	t.Log(e.command)
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", e.command)
	cmd.Dir, cmd.Env = dir, env
	got := start(t, cmd).wait().wantStatus(t, 0)
	if diff := cmp.Diff(e.stdout, outputLines(got.stdout)); e.stdout != nil && diff != "" {
		t.Errorf("stdout (-documented +got):\n%s", diff)
	}
	notes := outputLines(got.stderr)
	if diff := cmp.Diff(e.notes, notes[max(0, len(notes)-len(e.notes)):]); e.notes != nil && diff != "" {
		t.Errorf("stderr (-documented +got):\n%s", diff)
	}
}
