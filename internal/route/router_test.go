package route

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
)

var schemeNames = []string{"mod", "crc32", "xxhash", "ring", "ketama", "modula"}

// nodes are named so that file order, byte order and twemproxy's order all differ.
func nodes(count int, weights ...int) []Node {
	list := make([]Node, count)
	for i := range list {
		list[i] = Node{Name: fmt.Sprint("s", (count-i)*7), Weight: 1}
		if i < len(weights) {
			list[i].Weight = weights[i]
		}
	}
	return list
}

func routerOf(t testing.TB, scheme Scheme) Router {
	t.Helper()
	router, err := scheme.Router()
	if err != nil {
		t.Fatal(err)
	}
	return router
}

func startServers(t *testing.T, count int) (servers []*redistest.Server) {
	for range count {
		servers = append(servers, redistest.Start(t))
	}
	return servers
}

// checkPlacement writes keys through a real client and looks where each one ended up.
func checkPlacement(t *testing.T, scheme Scheme, client redis.Cmdable, servers []*redistest.Server) {
	t.Helper()
	keys, router, pipeline := awkwardKeys(), routerOf(t, scheme), client.Pipeline()
	if scheme.Twemproxy() {
		keys = append(keys, "") // which a Ring sends to a random shard
	}
	for _, key := range keys {
		pipeline.Set(t.Context(), key, "", 0)
	}
	if _, err := pipeline.Exec(t.Context()); err != nil {
		t.Fatal(err)
	}
	found := 0
	for shard, server := range servers[:len(scheme.Nodes)] {
		stored := server.Do("KEYS", "*").([]any)
		server.Do("FLUSHALL")
		found += len(stored)
		for _, key := range stored {
			if got := router.Shard([]byte(key.(string))); got != shard {
				t.Errorf("key %q is on shard %d, not %d", key, shard, got)
				break
			}
		}
	}
	if found != len(keys) {
		t.Errorf("found %d keys of %d", found, len(keys))
	}
}

func TestRingRoutesLikeGoRedis(t *testing.T) {
	servers := startServers(t, 7)
	for _, count := range []int{1, 2, 7} {
		scheme, addrs := Scheme{Name: "ring", Nodes: nodes(count)}, map[string]string{}
		for i, node := range scheme.Nodes {
			addrs[node.Name] = servers[i].Addr
		}
		client := redis.NewRing(&redis.RingOptions{Addrs: addrs, HeartbeatFrequency: time.Hour})
		t.Cleanup(func() { _ = client.Close() })
		checkPlacement(t, scheme, client, servers)
	}
}

func TestKetamaAndModulaRouteLikeTwemproxy(t *testing.T) {
	servers := startServers(t, 47)
	for _, scheme := range []Scheme{
		{"ketama", "", nodes(1)},
		{"ketama", "", nodes(4)},
		{"ketama", "{}", nodes(5, 3, 1, 10, 2)},
		{"ketama", "$$", nodes(3, 1, 1000, 333)},
		{"ketama", "", nodes(25)}, // float32 rounding costs each server a digest at 25 and 47
		{"ketama", "", nodes(47)},
		{"modula", "", nodes(16)},
		{"modula", "{}", nodes(5, 3, 1, 10, 2)},
	} {
		t.Run(fmt.Sprint(scheme.Name, scheme.HashTag, len(scheme.Nodes)), func(t *testing.T) {
			var backends []redistest.Backend
			for i, node := range scheme.Nodes {
				backends = append(backends, redistest.Backend{Name: node.Name, Addr: servers[i].Addr, Weight: node.Weight})
			}
			settings := []string{"distribution: " + scheme.Name}
			if scheme.HashTag != "" {
				settings = append(settings, fmt.Sprintf("hash_tag: %q", scheme.HashTag))
			}
			checkPlacement(t, scheme, redistest.StartTwemproxy(t, backends, settings...).Client, servers)
		})
	}
}

func TestModTakesDigitsOfAnyLength(t *testing.T) {
	for _, count := range []int{1, 3, 10, 997} {
		router := routerOf(t, Scheme{Name: "mod", Nodes: nodes(count)})
		for _, digits := range []string{"0", "007", "18446744073709551615", "18446744073709551616", strings.Repeat("9876543", 30)} {
			want, _ := new(big.Int).SetString(digits, 10)
			want.Mod(want, big.NewInt(int64(count)))
			for _, key := range []string{digits, "u1:" + digits, "-" + digits} {
				if got := router.Shard([]byte(key)); int64(got) != want.Int64() || CheckKey(router, []byte(key)) != nil {
					t.Errorf("%s mod %d = %d, want %d", key, count, got, want)
				}
			}
		}
	}
}

func TestOnlyModRefusesKeys(t *testing.T) {
	for _, name := range schemeNames {
		for _, key := range []string{"", "12a", "1/", "1:"} {
			err := CheckKey(routerOf(t, Scheme{Name: name, Nodes: nodes(3)}), []byte(key))
			want := fmt.Sprintf(`key %q does not end in digits, which scheme "mod" needs to pick a shard `+
				`(schemes "crc32" and "xxhash" take any key)`, key)
			if name != "mod" {
				want = "<nil>"
			}
			if fmt.Sprint(err) != want {
				t.Errorf("%s: got %v, want %s", name, err, want)
			}
		}
	}
}

func TestHashSchemesMatchPublishedValues(t *testing.T) {
	for _, c := range []struct {
		scheme, key string
		hash        uint64 // with the top bit set, to show that it is unsigned
	}{{"crc32", "123456789", 0xcbf43926}, {"xxhash", "", 0xef46db3751d8e999}, {"xxhash", "a", 0xd24ec4f1a98c6e5b}} {
		for _, count := range []int{7, 997} {
			router := routerOf(t, Scheme{Name: c.scheme, Nodes: nodes(count)})
			if got, want := router.Shard([]byte(c.key)), int(c.hash%uint64(count)); got != want {
				t.Errorf("%s of %q among %d = %d, want %d", c.scheme, c.key, count, got, want)
			}
		}
	}
}

func TestRoutingDoesNotAllocate(t *testing.T) {
	routers, key := []Router{Single{}, new(SlotTable)}, []byte("user:{12}:34")
	for _, name := range schemeNames {
		routers = append(routers, routerOf(t, Scheme{Name: name, Nodes: nodes(8)}))
	}
	for _, router := range routers {
		if n := testing.AllocsPerRun(100, func() { router.Shard(key) }); n != 0 {
			t.Errorf("%T allocates %v times for a key", router, n)
		}
	}
}

func BenchmarkShard(b *testing.B) {
	keys := make([][]byte, 1<<14)
	for i := range keys {
		keys[i] = fmt.Append(nil, "user:", 1_000_000_000+i*7919)
	}
	for _, name := range schemeNames {
		b.Run(name, func(b *testing.B) {
			router := routerOf(b, Scheme{Name: name, Nodes: nodes(16)})
			for i := 0; b.Loop(); i++ {
				router.Shard(keys[i%len(keys)])
			}
		})
	}
}
