package fleet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"shardload/internal/fault"
	"shardload/internal/route"
)

// ShardsFile is a pre-sharded fleet as its file describes it.
type ShardsFile struct {
	Scheme route.Scheme
	Layout *Layout
	logins map[string]login
}

type shardsDocument struct {
	Scheme  string       `toml:"scheme"`
	HashTag string       `toml:"hash_tag"`
	Shards  []shardEntry `toml:"shard"`
}

type shardEntry struct {
	Name     string   `toml:"name"`
	Master   string   `toml:"master"`
	Replicas []string `toml:"replicas"`
	Weight   *int     `toml:"weight"`
}

// maxWeight keeps the sum of the weights within twemproxy's 32 bits.
const maxWeight = 1_000_000

// ReadShards reads and checks a shards file. It connects to nothing.
func ReadShards(path string) (*ShardsFile, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.Usagef("--shards: %w", err)
	}
	var document shardsDocument
	decoder := toml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(content, []byte(byteOrderMark))))
	if err := decoder.DisallowUnknownFields().Decode(&document); err != nil {
		return nil, fault.Usagef("%s:%s", path, tomlProblem(err))
	}
	file, err := document.check()
	if err != nil {
		return nil, fault.Usagef("%s: %w", path, err)
	}
	return file, nil
}

// CheckKey is Fleet.CheckKey without a fleet.
func (s *ShardsFile) CheckKey(key []byte) error { return route.CheckKey(s.Layout.Router, key) }

var wantedValues = map[string]string{"string": "text in quotes", "int": "a whole number", "[]string": `a list, such as ["host:6379"]`}

// tomlProblem gives the line and the cause, but not the line's text, which may hold a password.
func tomlProblem(err error) string {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Sprintf("%d: unknown key %s (the file has scheme and hash_tag, then for each [[shard]] name, master, replicas and weight)",
			line, fault.Quote(strings.Join(unknown.Errors[0].Key(), ".")))
	}
	if failure, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := failure.Position()
		problem := strings.TrimPrefix(failure.Error(), "toml: ")
		if _, goType, mismatch := strings.Cut(problem, " of type "); mismatch && wantedValues[goType] != "" {
			problem = "the value must be " + wantedValues[goType]
		}
		return fmt.Sprintf("%d: %s", line, problem)
	}
	return " " + err.Error()
}

func (d shardsDocument) check() (file *ShardsFile, err error) {
	file = &ShardsFile{route.Scheme{Name: strings.ToLower(d.Scheme), HashTag: d.HashTag}, &Layout{}, map[string]login{}}
	switch {
	case d.Scheme == "":
		return nil, errors.New(`no scheme: start the file with the one that the readers use, such as scheme = "crc32"`)
	case len(d.Shards) == 0:
		return nil, errors.New("no [[shard]] is listed")
	case d.HashTag != "" && !file.Scheme.Twemproxy():
		return nil, errors.New("hash_tag is only for the schemes ketama and modula")
	case d.HashTag != "" && len(d.HashTag) != 2:
		return nil, fmt.Errorf(`hash_tag %s is not two characters, such as "{}"`, fault.Quote(d.HashTag))
	}
	names := map[string]bool{}
	for i, entry := range d.Shards {
		if names[entry.Name] {
			return nil, fmt.Errorf("shard %d: the name %s is used twice", i+1, fault.Quote(entry.Name))
		}
		names[entry.Name] = true
		if err := file.add(entry); err != nil {
			return nil, fmt.Errorf("shard %d: %w", i+1, err)
		}
	}
	file.Layout.Router, err = file.Scheme.Router()
	return file, err
}

func (s *ShardsFile) add(entry shardEntry) (err error) {
	weight := *cmp.Or(entry.Weight, new(1))
	switch {
	case entry.Name == "":
		return errors.New("no name")
	case entry.Master == "":
		return errors.New("no master")
	case entry.Weight != nil && !s.Scheme.Twemproxy():
		return errors.New("weight is only for the schemes ketama and modula")
	case weight < 1 || weight > maxWeight:
		return fmt.Errorf("weight %d is not from 1 to %d", weight, maxWeight)
	}
	shard := Shard{Name: entry.Name}
	if shard.Master, err = s.addServer(entry.Master, login{}); err != nil {
		return fmt.Errorf("master %w", err)
	}
	for i, text := range entry.Replicas {
		addr, err := s.addServer(text, s.logins[shard.Master])
		if err != nil {
			return fmt.Errorf("replica %d %w", i+1, err)
		}
		shard.Replicas = append(shard.Replicas, addr)
	}
	s.Layout.Shards = append(s.Layout.Shards, shard)
	s.Scheme.Nodes = append(s.Scheme.Nodes, route.Node{Name: entry.Name, Weight: weight})
	return nil
}

func (s *ShardsFile) addServer(text string, inherited login) (string, error) {
	addr, l, err := parseURL(text)
	if err != nil {
		return "", err
	}
	if _, listed := s.logins[addr]; listed {
		return "", fmt.Errorf("is %s, which is listed twice", addr)
	}
	s.logins[addr] = l.or(inherited)
	return addr, nil
}

func (f *Fleet) openShards() (*Layout, error) {
	file, err := ReadShards(f.options.ShardsFile)
	if err != nil {
		return nil, err
	}
	f.scheme = file.Scheme
	return f.adopt(file), nil
}

func (f *Fleet) refreshShards() (*Layout, error) {
	file, err := ReadShards(f.options.ShardsFile)
	if err != nil {
		// Not wrapped, so not Permanent: an editor may be halfway through saving the file.
		return nil, errors.New(err.Error())
	}
	if !file.Scheme.Equal(f.scheme) {
		return nil, Permanentf("%s now sends keys to other shards than when it was first read: "+
			"only addresses may change during a run", f.options.ShardsFile)
	}
	return f.adopt(file), nil
}

func (f *Fleet) adopt(file *ShardsFile) *Layout {
	for addr, l := range file.logins {
		f.logins.Store(addr, f.withFlags(l))
	}
	return file.Layout
}
