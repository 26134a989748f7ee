package redistest

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"
)

func TestCompatSnapshotOfReplica(t *testing.T) {
	t.Parallel()
	master := Start(t, "requirepass secret")
	replica := master.StartReplicaVia(NewLink(t, master.Addr))
	master.Do("SET", "s", "\x00\xff", "EX", 1000)
	master.Do("HSET", "h", "f", "")
	master.Do("SADD", "set", "b", "a")
	master.Do("ZADD", "z", "inf", "a", 1.5, "b")
	master.Do("RPUSH", "l", "b", "a")
	master.AwaitReplica(replica)

	got := Snapshot(t, replica)
	want := Data{
		"s":   {Type: "string", String: "\x00\xff"},
		"h":   {Type: "hash", Hash: map[string]string{"f": ""}},
		"set": {Type: "set", Set: []string{"a", "b"}},
		"z":   {Type: "zset", ZSet: []Scored{{"b", 1.5}, {"a", math.Inf(1)}}},
		"l":   {Type: "list", List: []string{"b", "a"}},
	}
	if diff := cmp.Diff(want, got.WithoutTTL()); diff != "" {
		t.Error(diff)
	}
	if got["s"].TTL < 800*time.Second || got["h"].TTL != 0 {
		t.Errorf("TTLs are %v and %v, want about 1000s and 0", got["s"].TTL, got["h"].TTL)
	}
	master.Do("DEBUG", "RELOAD")
	master.Restart()
	if left := Snapshot(t, master); len(left) != 0 {
		t.Errorf("a restarted server still has %v", left)
	}
}

func TestCompatClusterMovesSlotAndFailsOver(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3, 1)
	slot := c.Slot("b") // 3300
	c.Masters[0].Do("MSET", "{b}1", "x", "{b}2", "y")
	move := c.BeginMove(slot, c.Masters[1])
	move.MoveKeys(1)
	if err := c.Masters[0].Client.Get(ctx, "{b}3").Err(); !redis.HasErrorPrefix(err, "ASK") {
		t.Errorf("a half-migrated slot answers %v, want ASK", err)
	}
	move.Finish()
	if c.Owner(slot) != c.Masters[1] || len(Snapshot(t, c.Masters[1])) != 2 {
		t.Error("the slot and its keys did not move")
	}
	c.Masters[2].Kill()
	c.Replicas[2][0].await("role:master", "INFO", "replication")
	if c.Owner(16383) != c.Replicas[2][0] || len(c.Snapshot()) != 2 {
		t.Error("the replica did not take over")
	}
}

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	master := Start(t)
	replica := master.StartReplica()
	sentinel := StartSentinel(t, master)
	master.Pause()
	sentinel.await(fmt.Sprint(replica.Port), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", SentinelName)
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	certs := NewCerts(t)
	s := Start(t, certs.Config("tls-auth-clients yes")...)
	authority, err := os.ReadFile(certs.CA)
	must(t, err)
	pair, err := tls.LoadX509KeyPair(certs.ClientCert, certs.ClientKey)
	must(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}, ServerName: CertName}
	config.RootCAs.AppendCertsFromPEM(authority)
	client := redis.NewClient(&redis.Options{Addr: s.TLSAddr, TLSConfig: config})
	defer client.Close()
	must(t, client.Ping(ctx).Err())
}

func TestTwemproxySpreadsKeys(t *testing.T) {
	t.Parallel()
	a, b := Start(t), Start(t)
	proxy := StartTwemproxy(t, []Backend{{Name: "a", Addr: a.Addr}, {Name: "b", Addr: b.Addr}}, "distribution: modula")
	for i := range 10 {
		must(t, proxy.Client.Set(ctx, fmt.Sprint(i), "x", 0).Err())
	}
	if onA, onB := len(Snapshot(t, a)), len(Snapshot(t, b)); onA != 5 || onB != 5 {
		t.Errorf("the shards have %d and %d keys, want 5 each", onA, onB)
	}
}

func TestServerDiesWithItsTest(t *testing.T) {
	t.Parallel()
	if os.Getenv("REDISTEST_DIE") != "" {
		s := Start(t)
		fmt.Print(s.Addr, " ", s.Dir)
		must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	child := exec.Command(os.Args[0], "-test.run=^TestServerDiesWithItsTest$")
	child.Env = append(os.Environ(), "REDISTEST_DIE=1")
	output, _ := child.Output()
	addr, dir, _ := strings.Cut(string(output), " ")
	if !strings.Contains(dir, "redistest-") {
		t.Fatalf("the child printed %q, want its server's address and folder", output)
	}
	Eventually(t, func() error {
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			return fmt.Errorf("%s still listens", addr)
		}
		if _, err := os.Stat(dir); err == nil {
			return fmt.Errorf("the watchdog has not removed %s", dir)
		}
		return nil
	})
}
