package route

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"

	"github.com/redis/go-redis/v9"

	"shardload/internal/redistest"
)

// awkwardKeys are distinct keys with every kind of byte and of hash tag.
func awkwardKeys() []string {
	keys := []string{"{}", "{", "}", "}{", "a{}{b}", "{{a}}", "{a}{b}", "a{b", "$$", "$", "x$a$y", "é", "ключ:1", "用户{张}"}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 1500 {
		noise := make([]byte, random.IntN(40))
		for j := range noise {
			noise[j] = byte(random.Uint32())
		}
		keys = append(keys, fmt.Sprint("user:", i), fmt.Sprintf("%s:%d", noise, i), fmt.Sprintf("%d{%.4s}$%.3s$", i, noise, noise))
	}
	return keys
}

func TestCompatSlotsAreTheServers(t *testing.T) {
	keys := append(awkwardKeys(), "")
	for slot := range Slots {
		keys = append(keys, Tag(slot))
	}
	pipeline := redistest.Start(t, "cluster-enabled yes").Client.Pipeline()
	for _, key := range keys {
		pipeline.ClusterKeySlot(t.Context(), key)
	}
	replies, err := pipeline.Exec(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for i, key := range keys {
		if got, want := Slot([]byte(key)), replies[i].(*redis.IntCmd).Val(); int64(got) != want {
			t.Fatalf("Slot(%q) = %d, the server says %d", key, got, want)
		}
	}
}

func TestEverySlotHasATag(t *testing.T) {
	letters := regexp.MustCompile(`^[A-Za-z]+$`)
	for slot := range Slots {
		tag := Tag(slot)
		if got := Slot([]byte("a{" + tag + "}b")); got != slot || !letters.MatchString(tag) {
			t.Fatalf("Tag(%d) = %q, which has slot %d", slot, tag, got)
		}
	}
}

func BenchmarkSlot(b *testing.B) {
	key := []byte("user:1234567890")
	for b.Loop() {
		Slot(key)
	}
}

func BenchmarkBuildTags(b *testing.B) {
	for b.Loop() {
		buildTags()
	}
}
