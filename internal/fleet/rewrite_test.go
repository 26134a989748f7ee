package fleet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEditChangesOnlyTheAddresses(t *testing.T) {
	const head = "\uFEFF# was a:1\r\nscheme = 'mod'\r\n[[shard]]\r\nname = 'a:1'\r\n"
	for _, c := range []struct {
		edit       Edit
		from, want string
	}{
		{Edit{"a:1": "n:9"}, `master  = "rediss://u:p%40@a:1/2" # a:1`, `master  = "rediss://u:p%40@n:9/2" # a:1`},
		{Edit{"a:6379": "[::1]:9"}, `master = 'a'`, `master = "[::1]:9"`},
		{Edit{"b:2": "n:9"}, "master = 'a:1'\nreplicas = [\n 'b:2', # one\n 'c:3',\n]", "master = 'a:1'\nreplicas = [\n \"n:9\", # one\n 'c:3',\n]"},
		{Edit{"a:1": "b:2", "b:2": ""}, "master = 'redis://:p@a:1'\nreplicas = ['b:2', 'c:3']", "master = \"redis://:p@b:2\"\nreplicas = ['c:3']"},
		{Edit{"a:1": "c:3", "c:3": ""}, "master = 'a:1'\nreplicas = ['b:2', 'c:3']", "master = \"c:3\"\nreplicas = ['b:2']"},
		{Edit{"a:1": "b:2", "b:2": "a:1"}, "master = 'redis://:p@a:1'\nreplicas = ['redis://:q@b:2', 'c:3']",
			"master = \"redis://:q@b:2\"\nreplicas = [\"redis://:p@a:1\", \"redis://:p@c:3\"]"},
	} {
		dir := t.TempDir()
		file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
		os.WriteFile(file, []byte(head+c.from), 0o600)
		os.Chmod(file, 0o640)
		os.Symlink(file, link)
		if err := c.edit.Check(link); err != nil {
			t.Fatal(err)
		}
		if err := c.edit.Apply(link); err != nil {
			t.Fatal(err)
		}
		got, _ := os.ReadFile(file)
		info, _ := os.Stat(file)
		if all, _ := os.ReadDir(dir); string(got) != head+c.want || info.Mode() != 0o640 || len(all) != 2 {
			t.Errorf("%v gave %q with mode %v among %v, want %q", c.edit, got, info.Mode(), all, head+c.want)
		}
		if err := (Edit{"gone:1": "n:8"}).Apply(link); err == nil || !strings.Contains(err.Error(), "no longer lists gone:1") {
			t.Errorf("an edit of an address that is gone gave %v", err)
		}
	}
}
