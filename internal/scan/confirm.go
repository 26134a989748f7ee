package scan

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"shardload/internal/fleet"
)

// mostWindow is the most bytes of UNLINK that a replica may lag by.
const mostWindow = 1 << 20

// master is the connection on which one server's keys are unlinked.
type master struct {
	link        *Link
	request     []byte
	bufferLimit int64 // of its replicas; 0 if there is none
	window      int64
	unconfirmed int64
}

var infoReplication = []string{"INFO", "replication"}

// meet connects to a master, and checks that it may take writes.
func (d *deleter) meet(ctx context.Context, addr string) (*master, error) {
	link, err := Dial(ctx, d.fleet, addr, false)
	if err != nil {
		return nil, err
	}
	m := &master{link: link, window: mostWindow}
	settings, err := d.fleet.Settings(ctx, link.Conn)
	if m.bufferLimit = settings.ReplicaBufferLimit; m.bufferLimit > 0 {
		m.window = min(mostWindow, m.bufferLimit/8)
	}
	if err = Transient(err); err == nil {
		_, _, err = d.replicas(ctx, m)
	}
	if err != nil {
		link.Close()
		return nil, err
	}
	return m, nil
}

// replicas asks a master how many replicas are online. Where it does not say, the layout does.
func (d *deleter) replicas(ctx context.Context, m *master) (online int, info fleet.Info, err error) {
	replies, err := m.link.Ask(ctx, infoReplication, []string{"INFO", "memory"})
	if err != nil {
		return 0, info, err
	}
	info = fleet.ParseInfo(replies[0].Text + replies[1].Text)
	for _, replica := range info.Replicas {
		if replica.Online {
			online++
		}
	}
	if replies[0].Err != "" {
		d.cannotCheck("which replicas are online (INFO is not allowed)")
		for _, shard := range d.fleet.Layout().Shards {
			if shard.Master == m.link.Addr {
				online = len(shard.Replicas)
			}
		}
	}
	switch least := d.pace.MinReplicas; {
	case info.Role == "slave":
		err = Transient(fmt.Errorf("%s is not a master any more", m.link.Addr))
	case least != nil && online < *least:
		err = fmt.Errorf("%s has %d replicas online, and --min-replicas is %d", m.link.Addr, online, *least)
	}
	return online, info, err
}

func (d *deleter) cannotCheck(check string) {
	if d.pace.OnUnchecked != nil {
		d.unchecked.Do(func() { d.pace.OnUnchecked(check) })
	}
}

// confirm waits until all online replicas have what was sent, and until the master holds little for
// one that is still syncing. WAIT speaks only for this connection, so at the end offsets are compared too.
func (d *deleter) confirm(ctx context.Context, m *master, final bool) error {
	target, giveUp := int64(-1), time.Now().Add(max(d.patience, time.Second))
	for {
		online, info, err := d.replicas(ctx, m)
		if err != nil {
			return err
		}
		if target < 0 {
			target = info.Offset
		}
		caughtUp := true
		for _, replica := range info.Replicas {
			caughtUp = caughtUp && (!replica.Online || replica.Offset >= target)
		}
		if online > 0 && (!caughtUp || info.Role == "") {
			replies, err := m.link.Ask(ctx, []string{"WAIT", strconv.Itoa(online), "250"})
			if err != nil {
				return err
			}
			caughtUp = replies[0].Int >= int64(online) && (!final || info.Role == "") || replies[0].Err != "" && info.Role == ""
		}
		held, _ := strconv.ParseInt(info.Fields["mem_clients_slaves"], 10, 64)
		if swamped := !final && m.bufferLimit > 0 && held > m.bufferLimit*5/8; caughtUp && !swamped {
			m.unconfirmed = 0
			return nil
		}
		if time.Now().After(giveUp) {
			return fmt.Errorf("the replicas of %s have not confirmed the deletes in %v (--retry-for waits longer)", m.link.Addr, d.patience)
		}
		if err := fleet.Sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
}
