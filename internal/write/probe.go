package write

import (
	"bytes"
	"context"
	"math/rand/v2"
	"strings"
	"sync"

	"shardload/internal/encode"
	"shardload/internal/fleet"
	"shardload/internal/resp"
	"shardload/internal/route"
	"shardload/internal/value"
)

// trial is commands that store nothing, and what to conclude if the server allows them all.
type trial struct {
	commands [][]string
	allowed  func()
}

// probe finds out in one round trip which commands the master allows and its replicas know.
// It releases the lock meanwhile.
func (l *lane) probe(firstKey []byte) {
	w, m := l.w, l.m
	for len(l.flight) > 0 && l.failed == nil {
		l.wake.Wait()
	}
	server := encode.Server{Limits: m.settings.Limits, LazyFree: m.settings.LazyFree, Cluster: w.fleet.Kind() == fleet.Cluster}
	slot, ownsSlots := w.slotOn(m.addr)
	online := m.expected
	switch {
	case m.proxy:
		// twemproxy hangs up on a command that it does not know, and has no MULTI or RENAME.
		server.MSet, server.Script = true, true
	case !ownsSlots:
		// A node that is importing its first slot answers no trial, but every server has these.
		server.Multi, server.Staging, server.Unlink, server.Script = true, true, true, true
	default:
		// The key starts like the user's, so that an ACL's key patterns treat it alike.
		stem, _, _ := bytes.Cut(firstKey, []byte("{"))
		key := string(stem) + "{" + route.Tag(slot) + "}:shardload-probe:" + w.name
		info := l.checks.info
		w.mu.Unlock()
		var replicas followers
		var asking sync.WaitGroup
		asking.Go(func() { replicas = w.askFollowers(m.addr, info, online) })
		err := l.try(trials(&w.opts.Options, key, w.stagingName(slot, 0), &server))
		asking.Wait()
		replicas.limit(&server)
		w.mu.Lock()
		if err != nil {
			l.fail(err)
			return
		}
	}
	if w.opts.NeedsScript() && !server.Script {
		l.fail(fleet.Permanentf("%s does not allow EVAL, which --mode %s needs for this type and these flags", m.addr, w.opts.Mode))
		return
	}
	server.Staging = server.Staging && server.Multi
	if w.opts.Mode == encode.Replace && w.opts.Type != value.String && !server.Staging {
		w.unchecked("that a very large collection causes no long command (staging keys under shardload: are not allowed)")
	}
	m.server, m.probed, m.probedFor = server, true, online
}

// slotOn picks one of addr's slots at random, so that a retry avoids one that is moving.
func (w *Writer) slotOn(addr string) (slot int, ok bool) {
	if w.fleet.Kind() != fleet.Cluster {
		return 0, true
	}
	layout, start := w.fleet.Layout(), rand.IntN(route.Slots)
	for i := range route.Slots {
		if slot := scattered(start + i); layout.Shards[layout.ShardOfSlot(slot)].Master == addr {
			return slot, true
		}
	}
	return 0, false
}

func trials(opts *encode.Options, key, staging string, s *encode.Server) []trial {
	if opts.Type == value.String && opts.Mode == encode.Replace {
		return []trial{
			{[][]string{{"MSET", key, "", key}}, func() { s.MSet = true }},
			{[][]string{{"MSETEX", "1", key, "", "XX", "PX", "1"}}, func() { s.MSetEx = true }},
		}
	}
	all := []trial{
		{[][]string{{"UNLINK", key}}, func() { s.Unlink = true }},
		{[][]string{{"EVAL", "return 1", "1", key}}, func() { s.Script = true }},
		{[][]string{{"EVALSHA", strings.Repeat("0", 40), "0"}}, func() { s.ScriptCache = true }},
		{[][]string{{"MULTI"}, {"EXEC"}}, func() { s.Multi = true }},
	}
	if opts.Mode != encode.Replace {
		return all
	}
	all = append(all, trial{[][]string{
		{"RENAME", staging, key}, {"PEXPIRE", staging, "1"}, {"PERSIST", key}, {encode.LengthCommand(opts.Type), staging},
	}, func() { s.Staging = true }})
	for _, version := range encode.DumpVersions() {
		// An expiry in the past makes the server parse the dump and drop it.
		restore := []string{"RESTORE", key, "1", string(encode.ProbeDump(version)), "ABSTTL"}
		all = append(all, trial{[][]string{restore}, func() { s.DumpVersion = max(s.DumpVersion, version) }})
	}
	return all
}

// try needs no lock.
func (l *lane) try(trials []trial) error {
	var commands [][]string
	for _, t := range trials {
		commands = append(commands, t.commands...)
	}
	ctx, cancel := context.WithTimeout(l.w.ctx, l.w.silence())
	defer cancel()
	replies, err := l.ask(ctx, commands...)
	if err != nil {
		return err
	}
	for _, t := range trials {
		allowed := true
		for _, reply := range replies[:len(t.commands)] {
			allowed = allowed && ran(reply)
		}
		if replies = replies[len(t.commands):]; allowed {
			t.allowed()
		}
	}
	return nil
}

// ran reports whether the server got as far as running a trial's command. Some are made to fail there.
func ran(reply resp.Reply) bool {
	return reply.Err == "" || reply.Err == "ERR no such key" || reply.Err.Code() == "NOSCRIPT" || fleet.LacksArguments(reply)
}
