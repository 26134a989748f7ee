package fleet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// Address is the host:port in a URL.
func Address(url string) (string, error) {
	addr, _, err := parseURL(url)
	return addr, err
}

// Introduce lets Dial and Client reach a server that the shards file does not list yet.
// What its URL leaves open is as for the listed server like.
func (f *Fleet) Introduce(url, like string) {
	if addr, l, err := parseURL(url); err == nil {
		f.logins.LoadOrStore(addr, l.or(f.loginFor(like)))
	}
}

// Credentials are what another server needs in order to replicate addr.
func (f *Fleet) Credentials(addr string) (user, password string, tls bool) {
	l := f.loginFor(addr)
	return l.user, l.password, l.tls
}

// Edit maps addresses in a shards file to the address or URL that takes the place of each.
// An empty one drops a replica. All else stays: comments, layout, permissions, and each server's credentials.
type Edit map[string]string

// Check fails if Apply would.
func (e Edit) Check(path string) error { return e.write(path, false) }

// Apply replaces the file in one step, so that a reader sees the old one or the new.
func (e Edit) Apply(path string) error { return e.write(path, true) }

func (e Edit) write(name string, commit bool) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot rewrite %s: %w", name, err)
		}
	}()
	path, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	// Another shard may be moving. Some network file systems have no locks.
	_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX)
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if content, err = e.applyTo(content); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err = cmp.Or(err, copyAccess(path, draft), draft.Sync(), draft.Close()); err != nil || !commit {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	_ = folder.Sync() // not every file system can
	return nil
}

func copyAccess(from string, to *os.File) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && to.Chown(int(owner.Uid), int(owner.Gid)) != nil {
		_ = to.Chown(-1, int(owner.Gid)) // only root can give a file away
	}
	return to.Chmod(info.Mode().Perm())
}

func shardsIn(content []byte) (*ShardsFile, error) {
	var document shardsDocument
	if err := toml.Unmarshal(content, &document); err != nil {
		return nil, errors.New("line " + tomlProblem(err))
	}
	return document.check()
}

var (
	commaAfter  = regexp.MustCompile(`^\s*, *`)
	commaBefore = regexp.MustCompile(`, *$`)
)

func (e Edit) applyTo(whole []byte) ([]byte, error) {
	content := bytes.TrimPrefix(whole, []byte(byteOrderMark))
	file, err := shardsIn(content)
	if err != nil {
		return nil, err
	}
	wanted, err := e.entries(file)
	if err != nil {
		return nil, err
	}
	var out []byte
	done := 0
	for _, place := range serverPlaces(content) {
		addr, _, _ := parseURL(place.text)
		entry, concerned := wanted[addr]
		if !concerned || entry.spell(place.text) == place.text {
			continue
		}
		out, done = append(out, content[done:place.start]...), place.end
		if entry.addr != "" {
			out = strconv.AppendQuote(out, entry.spell(place.text))
		} else if comma := commaAfter.Find(content[done:]); comma != nil {
			done += len(comma)
		} else {
			out = commaBefore.ReplaceAll(out, nil)
		}
	}
	out = append(out, content[done:]...)
	_, err = shardsIn(out)
	return slices.Concat(whole[:len(whole)-len(content)], out), err
}

// entry is what is to stand in one place of the file.
type entry struct {
	addr             string
	login, inherited login
}

// entries gives one for each server of the shards that change, by its present address.
func (e Edit) entries(file *ShardsFile) (map[string]entry, error) {
	for addr := range e {
		if _, listed := file.logins[addr]; !listed {
			return nil, fmt.Errorf("it no longer lists %s", addr)
		}
	}
	wanted := map[string]entry{}
	for _, shard := range file.Layout.Shards {
		var inherited login
		for _, old := range append([]string{shard.Master}, shard.Replicas...) {
			next := entry{old, file.logins[old], inherited}
			if text, changes := e[old]; changes {
				addr, own, _ := parseURL(text)
				if known, listed := file.logins[addr]; listed {
					own = known
				}
				next.addr, next.login = addr, own.or(next.login)
			}
			if wanted[old] = next; old == shard.Master {
				inherited = next.login
			}
		}
	}
	return wanted, nil
}

var hostInURL = regexp.MustCompile(`^(\w+://(?:.*@)?)?[^/]*`)

// spell changes as little of the old text as it can.
func (e entry) spell(old string) string {
	if e.addr == "" {
		return ""
	}
	addr, own, _ := parseURL(old)
	if own.or(e.inherited) == e.login.or(e.inherited) {
		if addr == e.addr {
			return old
		}
		return hostInURL.ReplaceAllString(strings.TrimSpace(old), "${1}"+e.addr)
	}
	u := url.URL{Scheme: "redis", Host: e.addr}
	if e.login.tls {
		u.Scheme = "rediss"
	}
	if e.login.password != "" {
		u.User = url.UserPassword(e.login.user, e.login.password)
	} else if e.login.user != "" {
		u.User = url.User(e.login.user)
	}
	if e.login.db != 0 {
		u.Path = strconv.Itoa(e.login.db)
	}
	return u.String()
}

// place is a string that names a server, and where it stands with its quotes.
type place struct {
	text       string
	start, end int
}

// serverPlaces goes through a valid file in order.
func serverPlaces(content []byte) (places []place) {
	var visit func(node *unstable.Node, key string)
	visit = func(node *unstable.Node, key string) {
		switch node.Kind {
		case unstable.KeyValue:
			for parts := node.Key(); parts.Next(); {
				key = strings.ToLower(string(parts.Node().Data))
			}
			visit(node.Value(), key)
		case unstable.Array, unstable.InlineTable:
			for children := node.Children(); children.Next(); {
				visit(children.Node(), key)
			}
		case unstable.String:
			if key == "master" || key == "replicas" {
				places = append(places, place{string(node.Data), int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)})
			}
		}
	}
	var parser unstable.Parser
	for parser.Reset(content); parser.NextExpression(); {
		visit(parser.Expression(), "")
	}
	return places
}
