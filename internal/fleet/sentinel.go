package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"shardload/internal/fault"
	"shardload/internal/resp"
)

var errFailover = errors.New("a failover is in progress")

// sentinelView is what one sentinel believes.
type sentinelView struct {
	shard Shard
	epoch int64 // grows with each failover
	peers []string
	login login // what it let us in with
}

// splitLogin gives the URL's password to the sentinels and the file's to the masters.
// Where there is only one, it serves for both.
func (f *Fleet) splitLogin() {
	f.sentinelLogin = f.login
	f.sentinelLogin.db = 0
	f.login.password = cmp.Or(f.password, f.login.password)
}

// askSentinels asks all of them, since only the one that leads a failover reports it.
func (f *Fleet) askSentinels(ctx context.Context) (*Layout, error) {
	f.mu.Lock()
	addrs, l := slices.Concat(f.seeds, f.sentinels), f.sentinelLogin
	f.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan answer[*sentinelView], len(addrs))
	for _, addr := range addrs {
		go func() {
			view, err := f.askSentinel(ctx, addr, l)
			answers <- answer[*sentinelView]{view, err}
		}()
	}
	var newest *sentinelView
	var failures []error
	for range addrs {
		switch got := <-answers; {
		case errors.Is(got.err, errFailover):
			return nil, got.err
		case got.err != nil:
			failures = append(failures, got.err)
		case newest == nil:
			newest = got.value
			defer time.AfterFunc(patience, cancel).Stop()
		case got.value.epoch > newest.epoch:
			newest = got.value
		}
	}
	if newest == nil {
		return nil, mostTelling(failures)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sentinelLogin = newest.login
	for _, peer := range newest.peers {
		if !slices.Contains(f.seeds, peer) && !slices.Contains(f.sentinels, peer) {
			f.sentinels = append(f.sentinels, peer)
		}
	}
	return singleShard(newest.shard), nil
}

func (f *Fleet) askSentinel(ctx context.Context, addr string, l login) (*sentinelView, error) {
	name := f.options.Sentinel
	commands := [][]string{{"SENTINEL", "MASTER", name}, {"SENTINEL", "REPLICAS", name}, {"SENTINEL", "SENTINELS", name}}
	replies, err := f.ask(ctx, addr, l, commands...)
	if reply, _ := errors.AsType[resp.Error](err); reply.Code() == "WRONGPASS" && l.user != "" {
		// The user may exist on the masters only.
		l.user = ""
		if again, failure := f.ask(ctx, addr, l, commands...); failure == nil {
			replies, err = again, nil
		}
	}
	if err != nil {
		return nil, err
	}
	switch refused := replies[0].Err; {
	case strings.Contains(string(refused), "No such master"):
		return nil, fault.Usagef("the Sentinel at %s knows no master named %s", addr, fault.Quote(name))
	case strings.Contains(string(refused), "unknown command"):
		return nil, fault.Usagef("%s is not a Sentinel: with --sentinel, --redis lists the sentinels", addr)
	case refused != "":
		return nil, Permanentf("the Sentinel at %s does not name the master: %w", addr, refused)
	}
	master := fields(replies[0])
	if strings.Contains(master["flags"].Text, "failover_in_progress") {
		return nil, fmt.Errorf("the Sentinel at %s says of %s that %w", addr, fault.Quote(name), errFailover)
	}
	epoch, err := strconv.ParseInt(master["config-epoch"].Text, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Sentinel: %w", addr, resp.ErrProtocol)
	}
	shard := Shard{Name: name, Master: announced(addr, master["ip"].Text, master["port"].Text), Replicas: instancesUp(addr, replies[1])}
	return &sentinelView{shard, epoch, instancesUp(addr, replies[2]), l}, nil
}

// instancesUp lists the replicas or sentinels in reply that the sentinel at from does not hold to be down.
func instancesUp(from string, reply resp.Reply) (addrs []string) {
	for _, entry := range reply.Array {
		if instance := fields(entry); !strings.Contains(instance["flags"].Text, "_down") {
			addrs = append(addrs, announced(from, instance["ip"].Text, instance["port"].Text))
		}
	}
	slices.Sort(addrs)
	return addrs
}
