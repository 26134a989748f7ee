package fleet

import (
	"fmt"
	"maps"
	"os"
	"testing"

	"shardload/internal/redistest"
	"shardload/internal/route"
)

func shardsFile(t *testing.T, scheme string, masters ...string) string {
	text := fmt.Sprintf("scheme = %q\n", scheme)
	for i, master := range masters {
		text += fmt.Sprintf("[[shard]]\nname = \"s%d\"\nmaster = %q\n", i, master)
	}
	return writeFile(t, text)
}

func TestReadShards(t *testing.T) {
	file, err := ReadShards(writeFile(t, "\uFEFFscheme = 'Ketama'\r\nhash_tag = '{}'\r\n"+`
		[[shard]]
		name = "b"
		master = "rediss://u:p@b/2"
		replicas = ["b2:1", "redis://:q@b3"]
		weight = 3
		[[shard]]
		name = "a"
		master = "a:7000"`))
	check(t, err)
	equal(t, file.Scheme, route.Scheme{Name: "ketama", HashTag: "{}", Nodes: []route.Node{{Name: "b", Weight: 3}, {Name: "a", Weight: 1}}})
	equal(t, file.Layout.Shards, []Shard{{Name: "b", Master: "b:6379", Replicas: []string{"b2:1", "b3:6379"}}, {Name: "a", Master: "a:7000"}})
	want := map[string]login{"b:6379": {"u", "p", 2, true}, "b2:1": {"u", "p", 2, true}, "b3:6379": {"u", "q", 2, true}, "a:7000": {}}
	if !maps.Equal(file.logins, want) {
		t.Errorf("logins are %v", file.logins)
	}
}

func TestBadShardsFiles(t *testing.T) {
	const mod, shard = "scheme = 'mod'\n", "[[shard]]\nname = 'a'\nmaster = 'a:1'\n"
	for text, problem := range map[string]string{
		shard:                             ": no scheme: ...",
		mod:                               ": no [[shard]] is listed",
		"scheme = 'md5'\n" + shard:        `: scheme "md5" is not one of mod, crc32, xxhash, ring, ketama and modula`,
		mod + shard + "replica = ['b:1']": `:5: unknown key "shard.replica" ...`,
		mod + shard + "replicas = '" + secret + "'":            ":5: the value must be a list, such as [\"host:6379\"]",
		mod + shard + "weight = '2'":                           ":5: the value must be a whole number",
		mod + "[[shard]]\nname = 0":                            ":3: the value must be text in quotes",
		mod + "[[shard]]\nmaster = redis://:" + secret + "@a":  ":3: ...",
		mod + shard + shard:                                    `: shard 2: the name "a" is used twice`,
		mod + shard + "replicas = ['a:1']":                     ": shard 1: replica 1 is a:1, which is listed twice",
		mod + shard + "replicas = ['redis://:" + secret + "']": ": shard 1: replica 1 is not host:port ...",
		mod + "[[shard]]\nname = 'a'":                          ": shard 1: no master",
		mod + "[[shard]]\nmaster = 'a'":                        ": shard 1: no name",
		mod + shard + "weight = 2":                             ": shard 1: weight is only for the schemes ketama and modula",
		mod + "hash_tag = '{}'\n" + shard:                      ": hash_tag is only for the schemes ketama and modula",
		"scheme = 'modula'\nhash_tag = '{'\n" + shard:          `: hash_tag "{" is not two characters, such as "{}"`,
		"scheme = 'ketama'\n" + shard + "weight = 0":           ": shard 1: weight 0 is not from 1 to 1000000",
	} {
		path := writeFile(t, text)
		_, err := ReadShards(path)
		wantError(t, err, usage, path+problem)
	}
}

func TestShardedFleet(t *testing.T) {
	t.Parallel()
	certs := redistest.NewCerts(t)
	first := redistest.Start(t, certs.Config("requirepass "+secret)...)
	second := redistest.Start(t, certs.Config("requirepass own")...)
	path := shardsFile(t, "mod", first.TLSAddr, unusedAddr(t))
	f := open(t, Options{ShardsFile: path, PasswordFile: writeFile(t, secret), TLS: TLSOptions{CA: certs.CA}})
	equal(t, f.Kind(), Sharded)
	write(t, f)
	equal(t, first.Do("DBSIZE"), any(int64(2)))
	check(t, f.CheckKey([]byte("u7")))
	wantError(t, f.CheckKey([]byte("u")), passing, `key "u" does not end in digits...`)

	check(t, os.Rename(shardsFile(t, "mod", "redis://:own@"+second.TLSAddr, first.TLSAddr), path))
	awaitMasters(t, f, second.TLSAddr, first.TLSAddr)
	write(t, f)
	equal(t, second.Do("DBSIZE"), any(int64(2)))

	check(t, os.Truncate(path, 0))
	_, err := f.Refresh(t.Context())
	wantError(t, err, passing, path+": no scheme...")
	for _, changed := range []string{shardsFile(t, "mod", first.TLSAddr), shardsFile(t, "crc32", second.TLSAddr, first.TLSAddr)} {
		check(t, os.Rename(changed, path))
		_, err = f.Refresh(t.Context())
		wantError(t, err, permanent, path+" now sends keys to other shards than when it was first read: only addresses may change during a run")
	}
	equal(t, masters(f.Layout()), []string{second.TLSAddr, first.TLSAddr})
}
