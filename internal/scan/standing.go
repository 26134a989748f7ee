package scan

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"shardload/internal/fleet"
	"shardload/internal/route"
)

// standing is what must not change on a server while it is scanned. What the server denies is empty.
type standing struct {
	role   string
	resets string // changes when it stops being a master, even for a moment
	claim  string // its epoch, which grows whenever it gains a slot, and its slots
	slots  int
}

func (l *Link) standing(ctx context.Context, f *fleet.Fleet, replica bool) (s standing, err error) {
	commands := [][]string{{"HELLO", "2"}, {"INFO", "replication"}}
	if f.Kind() == fleet.Cluster {
		commands = append(commands, []string{"CLUSTER", "NODES"})
	}
	replies, err := l.Ask(ctx, commands...)
	if err != nil {
		return s, err
	}
	hello, info := replies[0].Array, fleet.ParseInfo(replies[1].Text)
	for i := 0; i+1 < len(hello); i += 2 {
		if hello[i].Text == "role" {
			s.role = hello[i+1].Text
		}
	}
	// A master also takes a new ID when its first replica comes, but then it keeps no second one.
	if s.resets = info.ReplID2; s.role == "replica" {
		s.resets = info.ReplID
	}
	switch {
	case s.role == "replica" && !replica:
		return s, Transient(fmt.Errorf("%s is not a master any more", l.Addr))
	case info.Fields["master_link_status"] == "down":
		return s, Transient(fmt.Errorf("%s is not following its master, so its keys may be out of date", l.Addr))
	case len(replies) < 3:
		return s, nil
	}
	return s, s.readClaim(l.Addr, replies[2].Text)
}

// readClaim reads the server's own line of CLUSTER NODES:
//
//	id address myself,master - ping pong epoch connected 0-5460 7000 [5461-<-id]
func (s *standing) readClaim(addr, nodes string) error {
	for line := range strings.Lines(nodes) {
		fields := strings.Fields(line)
		if len(fields) < 8 || !strings.Contains(fields[2], "myself") {
			continue
		}
		s.claim = strings.Join(fields[6:], " ")
		for _, run := range fields[8:] {
			first, last, isRange := strings.Cut(run, "-")
			if slot, moving := strings.CutPrefix(first, "["); moving {
				return Transient(fmt.Errorf("slot %s is moving to or from %s, so a scan could miss keys "+
					"(let the reshard end, or mend it with redis-cli --cluster fix)", slot, addr))
			}
			s.slots++
			if isRange {
				from, _ := strconv.Atoi(first)
				to, _ := strconv.Atoi(last)
				s.slots += to - from
			}
		}
	}
	return nil
}

func (c *cursor) checkUnchanged(ctx context.Context, f *fleet.Fleet) error {
	after, err := c.link.standing(ctx, f, c.opts.Replica > 0)
	if err == nil && after != c.before {
		return Transient(fmt.Errorf("%s changed its role or its slots during the scan, which may have missed keys", c.link.Addr))
	}
	return err
}

// checkLayout makes sure that the servers that were scanned were, and still are, the whole fleet.
func checkLayout(ctx context.Context, f *fleet.Fleet, before *fleet.Layout, cursors []*cursor) error {
	after, err := f.Refresh(ctx)
	if err != nil {
		return Transient(err)
	}
	claimed, allTold := 0, true
	for _, c := range cursors {
		if c.opts.Replica == 0 {
			claimed += c.before.slots
			allTold = allTold && c.before.claim != ""
		}
	}
	sameMasters := slices.EqualFunc(before.Shards, after.Shards, func(a, b fleet.Shard) bool { return a.Master == b.Master })
	sameSlots := f.Kind() != fleet.Cluster || reflect.DeepEqual(before.Router, after.Router)
	if !sameMasters || !sameSlots || f.Kind() == fleet.Cluster && allTold && claimed != route.Slots {
		return Transient(errors.New("the masters or their slots changed during the scan, which may have missed keys"))
	}
	return nil
}
