package registry

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"shardload/internal/dataset"
)

// Snapshot is the registry at one moment. Its hash has these fields:
//
//	revision        grows with each commit, and each time that a hold is taken
//	commit          a token of the last commit
//	head            see head
//	version:LABEL   the version's record
//	entered:LABEL   the revision at which a task last took a hold on it
//	seen:LABEL      when a task last renewed one
type Snapshot struct {
	Now     int64 // the server's time, in Unix milliseconds
	Current *dataset.Version

	head
	versions map[string]*dataset.Version
	fields   map[string]string
	holds    map[string]int64 // until when, by holdField
}

type head struct {
	Format   int      `json:"format"`
	Serial   int64    `json:"serial"`   // the last one given out
	Number   int64    `json:"number"`   // the last label that was counted
	Switches int64    `json:"switches"` // of the pointer
	History  []string `json:"history"`  // where rollbacks lead, nearest first
}

var readScript = script(`
return {tostring(now), redis.call('GET', pointer) or '', redis.call('HGETALL', registry), redis.call('HGETALL', holds)}`)

// Read takes a snapshot.
func (r *Registry) Read(ctx context.Context) (*Snapshot, error) {
	reply, err := r.run(ctx, readScript, "")
	if err != nil {
		return nil, err
	}
	parts := reply.Val().([]any)
	s := &Snapshot{
		Now: number(parts[0].(string)), Format: dataset.Format,
		versions: map[string]*dataset.Version{}, fields: pairs(parts[2]), holds: map[string]int64{},
	}
	if json.Unmarshal([]byte(cmp.Or(s.fields["head"], "{}")), &s.head) != nil || s.Format != dataset.Format {
		return nil, fmt.Errorf("%s is not a registry of format %d, the only one that this program knows", dataset.RegistryKey(r.name), dataset.Format)
	}
	for field, record := range s.fields {
		if label, ok := strings.CutPrefix(field, dataset.VersionField); ok {
			if s.versions[label], err = dataset.Parse(r.name, label, record); err != nil {
				return nil, err
			}
		}
	}
	for field, until := range pairs(parts[3]) {
		s.holds[field] = number(until)
	}
	s.Current = s.versions[parts[1].(string)]
	return s, nil
}

// Find is dataset.Find, and waits out a fault.
func (r *Registry) Find(ctx context.Context, label string) (*dataset.Version, error) {
	s, err := r.Read(ctx)
	if err == nil && !s.versions[label].Exists() {
		err = dataset.Missing(r.name, label)
	}
	if err != nil {
		return nil, err
	}
	return s.versions[label], nil
}

func pairs(reply any) map[string]string {
	fields := map[string]string{}
	for pair := range slices.Chunk(reply.([]any), 2) {
		fields[pair[0].(string)] = pair[1].(string)
	}
	return fields
}

// number reads what a script wrote. A missing field is 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// Version is the version with this label, in whatever state, or nil.
func (s *Snapshot) Version(label string) *dataset.Version { return s.versions[label] }

// Versions lists all versions, the one begun last first.
func (s *Snapshot) Versions() []*dataset.Version {
	return slices.SortedFunc(maps.Values(s.versions), func(a, b *dataset.Version) int { return cmp.Compare(b.Serial, a.Serial) })
}

// RollbackSteps is how many rollbacks lead to v, or 0 if none do.
func (s *Snapshot) RollbackSteps(v *dataset.Version) int { return slices.Index(s.History, v.Label) + 1 }

// again is v in this snapshot, or nil if it is gone or its label has been used anew.
func (s *Snapshot) again(v *dataset.Version) *dataset.Version {
	if now := s.versions[v.Label]; now != nil && now.Serial == v.Serial {
		return now
	}
	return nil
}

func (s *Snapshot) entered(v *dataset.Version) int64 { return number(s.fields["entered:"+v.Label]) }

// change is what a commit does, beside saving the snapshot's head and records.
type change struct {
	Pointer string `json:"pointer,omitempty"` // the label to switch to
	Closed  string `json:"-"`                 // the label whose receipts are no longer needed

	Set     []string `json:"set,omitempty"`
	Drop    []string `json:"drop,omitempty"`
	Release []string `json:"release,omitempty"`
}

// forget drops all that the registry has on v but its receipts.
func (c *change) forget(s *Snapshot, v *dataset.Version) {
	delete(s.versions, v.Label)
	c.Drop = append(c.Drop, dataset.VersionField+v.Label, "entered:"+v.Label, "seen:"+v.Label)
	for field := range s.holds {
		if strings.HasPrefix(field, v.Label+" ") {
			c.Release = append(c.Release, field)
		}
	}
}

var commitScript = script(`
local revision, token, channel, change = ARGV[1], ARGV[2], ARGV[3], cjson.decode(ARGV[4])
if redis.call('HGET', registry, 'commit') == token then return 'done' end
if (redis.call('HGET', registry, 'revision') or '') ~= revision then return 'stale' end
evenIfFull()
for _, field in ipairs(change.drop or {}) do redis.call('HDEL', registry, field) end
for _, field in ipairs(change.release or {}) do redis.call('HDEL', holds, field) end
redis.call('UNLINK', receipts)
redis.call('HSET', registry, 'commit', token, unpack(change.set))
redis.call('HINCRBY', registry, 'revision', 1)
if change.pointer then
	redis.call('SET', pointer, change.pointer)
	if type(redis.pcall('PUBLISH', channel, change.pointer)) == 'table' then return 'unannounced' end
end
return 'done'`)

// update has decide edit a snapshot, and commits that unless the change is nil.
// It starts over if the registry has changed meanwhile, or if a failover loses the commit.
func (r *Registry) update(ctx context.Context, decide func(*Snapshot) (*change, error)) error {
	for {
		s, err := r.Read(ctx)
		if err != nil {
			return err
		}
		c, err := decide(s)
		if err != nil || c == nil {
			return err
		}
		c.Set = []string{"head", asJSON(s.head)}
		for label, v := range s.versions {
			c.Set = append(c.Set, dataset.VersionField+label, asJSON(v.Record))
		}
		reply, err := r.run(ctx, commitScript, c.Closed, s.fields["revision"], rand.Text(), dataset.Channel(r.name), asJSON(c))
		if err != nil {
			return err
		}
		switch reply.Val() {
		case "stale":
			continue
		case "unannounced":
			r.opts.Notef("this user may not publish on %s, so readers learn of the switch only when they poll", dataset.Channel(r.name))
		}
		if err := r.confirm(ctx); err != nil {
			if c.Pointer != "" {
				return fmt.Errorf("version %s is now current on the master, but %w", c.Pointer, err)
			}
			return err
		}
		if after, err := r.Read(ctx); err != nil || number(after.fields["revision"]) > number(s.fields["revision"]) {
			return err
		}
	}
}

// asJSON is for this package's own structs, which always marshal.
func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}
