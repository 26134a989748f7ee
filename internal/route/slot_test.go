package route

import (
	"regexp"
	"testing"
)

func TestEverySlotHasATag(t *testing.T) {
	letters := regexp.MustCompile(`^[A-Za-z]+$`)
	for slot := range Slots {
		tag := Tag(slot)
		if got := Slot([]byte("a{" + tag + "}b")); got != slot || !letters.MatchString(tag) {
			t.Fatalf("Tag(%d) = %q, which has slot %d", slot, tag, got)
		}
	}
}
