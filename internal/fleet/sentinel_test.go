package fleet

import (
	"fmt"
	"testing"

	"shardload/internal/redistest"
)

const name = redistest.SentinelName

func TestCompatSentinelFailover(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	replica := master.StartReplica()
	sentinel := redistest.StartSentinel(t, master)
	f := open(t, Options{Redis: unusedAddr(t) + "," + sentinel.Addr, Sentinel: name})
	equal(t, f.Kind(), Sentinel)
	equal(t, f.Layout().Shards, []Shard{{Name: name, Master: master.Addr, Replicas: []string{replica.Addr}}})
	write(t, f)
	checkPubSub(t, f)

	wantOpenError(t, Options{Redis: sentinel.Addr}, usage, sentinel.Addr+" is a Sentinel: add --sentinel with the name of the master")
	wantOpenError(t, Options{Redis: sentinel.Addr, Sentinel: "x"}, usage, "the Sentinel at "+sentinel.Addr+` knows no master named "x"`)
	wantOpenError(t, Options{Redis: master.Addr, Sentinel: name}, usage, master.Addr+" is not a Sentinel: with --sentinel, --redis lists the sentinels")

	// With the replica frozen, the failover cannot end before we have seen it.
	sentinel.Do("SENTINEL", "SET", name, "failover-timeout", 60000)
	replica.Pause()
	sentinel.Do("SENTINEL", "FAILOVER", name)
	_, err := f.Refresh(t.Context())
	wantError(t, err, passing, "the Sentinel at "+sentinel.Addr+` says of "main" that a failover is in progress`)
	replica.Resume()
	awaitMasters(t, f, replica.Addr)
	redistest.Eventually(t, func() error {
		if err := f.Home().Set(t.Context(), "after", "1", 0).Err(); err != nil || replica.Do("GET", "after") == nil {
			return fmt.Errorf("the home client does not write to the new master: %w", err)
		}
		return nil
	})
}

func TestCompatSentinelPasswords(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t, "requirepass "+secret, "user loader on >"+secret+" ~* +@all")
	unlocked := redistest.StartSentinel(t, master).Addr
	same := redistest.StartSentinel(t, master, "requirepass "+secret).Addr
	other := redistest.StartSentinel(t, master, "requirepass other").Addr
	file := writeFile(t, secret)
	for _, options := range []Options{
		{Redis: unlocked, PasswordFile: file},
		{Redis: "redis://loader:" + secret + "@" + unlocked},
		{Redis: same, PasswordFile: file},
		{Redis: "redis://:" + secret + "@" + same},
		{Redis: "redis://:other@" + other, PasswordFile: file},
		{Redis: "redis://loader:other@" + other + "/5", PasswordFile: file},
	} {
		options.Sentinel = name
		write(t, open(t, options))
	}
	equal(t, master.Info("db5")[:7], "keys=2,")
	wantOpenError(t, Options{Redis: other, Sentinel: name, PasswordFile: file}, permanent, other+" refused the password: WRONGPASS ...")
}

func TestSentinelsAreFoundThroughEachOther(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	seed, peer := redistest.StartSentinel(t, master), redistest.StartSentinel(t, master)
	redistest.Eventually(t, func() error {
		if len(seed.Do("SENTINEL", "SENTINELS", name).([]any)) == 0 {
			return fmt.Errorf("%s has not met %s", seed.Addr, peer.Addr)
		}
		return nil
	})
	f := open(t, Options{Redis: seed.Addr, Sentinel: name})
	seed.Pause()
	layout, err := f.Refresh(t.Context())
	check(t, err)
	equal(t, masters(layout), []string{master.Addr})
}
