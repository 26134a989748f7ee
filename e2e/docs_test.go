package e2e

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardload/internal/help"
)

// docPages gives the text of each page, by its path in the repository.
func docPages(t *testing.T) map[string]string {
	paths, err := fs.Glob(os.DirFS(".."), "docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no docs: %v", err)
	}
	pages := map[string]string{}
	for _, path := range append(paths, "README.md", "CHANGELOG.md") {
		text, err := os.ReadFile("../" + path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

// allCommands gives each binary and command, by the words that run it.
func allCommands(t *testing.T) map[string]help.Command {
	commands := map[string]help.Command{}
	for _, name := range []string{"loader", "partitioner", "reducer"} {
		var program help.Command
		if err := json.Unmarshal([]byte(run(t, "", name, "--help-json").wantStatus(t, 0).stdout), &program); err != nil {
			t.Fatal(err)
		}
		commands[name] = program
		for _, c := range program.Commands {
			commands[name+" "+c.Name] = c
		}
	}
	return commands
}

func TestDocsFlagReferenceIsCurrent(t *testing.T) {
	dependOnSources()
	_ = filepath.Walk("../scripts/reference", func(string, fs.FileInfo, error) error { return nil })
	fresh := filepath.Join(t.TempDir(), "flags.md")
	start(t, exec.Command("go", "run", "../scripts/reference", binDir, "flags", fresh)).wait().wantStatus(t, 0)
	want, err := os.ReadFile(fresh)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(docPages(t)["docs/flags.md"], string(want)); diff != "" {
		t.Errorf("docs/flags.md is stale: run make docs (-file +flags)\n%s", diff)
	}
}

func TestDocsEveryHelpHasAnExample(t *testing.T) {
	for name := range allCommands(t) {
		words := strings.Fields(name)
		text := run(t, "", words[0], append(words[1:], "--help")...).wantStatus(t, 0).stdout
		if !regexp.MustCompile(`Examples?:\n\n(    .*\n)*    .*\b` + name + ` `).MatchString(text) {
			t.Errorf("%s --help has no example that runs it", name)
		}
	}
}

// otherFlags are those of our scripts and of other programs.
var otherFlags = []string{
	"dir", "port", "replicas", // local-fleet.sh
	"pipe",      // redis-cli
	"replicaof", // redis-server
	"help-json", // ours, but hidden
	"tls",       // stands for all that begin so
}

func TestDocsMentionOnlyFlagsThatExist(t *testing.T) {
	known := slices.Clone(otherFlags)
	for _, c := range allCommands(t) {
		for _, flag := range c.Flags {
			known = append(known, flag.Name)
		}
	}
	mention := regexp.MustCompile(`(?:^|[^\w-])--([a-z][a-z0-9-]*)`)
	for page, text := range docPages(t) {
		for _, flag := range mention.FindAllStringSubmatch(text, -1) {
			if !slices.Contains(known, flag[1]) {
				t.Errorf("%s mentions --%s, which no command has (if it is another program's, add it to otherFlags)", page, flag[1])
			}
		}
	}
}

var (
	fencedCode  = regexp.MustCompile("(?ms)^```.*?^```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^):]*)\)`) // with a colon it is a URL
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors are those that GitHub gives the page's headings.
func anchors(page string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}

func TestDocsLinksResolve(t *testing.T) {
	pages := docPages(t)
	for page, text := range pages {
		if page != "README.md" && !strings.Contains(pages["README.md"], "]("+page+")") {
			t.Errorf("README.md does not list %s", page)
		}
		prose := inlineCode.ReplaceAllString(fencedCode.ReplaceAllString(text, ""), "")
		for _, link := range linkTarget.FindAllStringSubmatch(prose, -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := os.Stat("../" + target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link[1])
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s, but %s has no such heading", page, link[1], target)
			}
		}
	}
}
