package job

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration is a flag such as 90s, 1h30m or 7d. A bare number is seconds, as in Redis.
type Duration struct {
	time.Duration
	Given bool
}

const longestDuration = 100 * 365 * 24 * time.Hour

// UnmarshalText parses a flag's value.
func (d *Duration) UnmarshalText(text []byte) error {
	spelled, scale := string(text), int64(1)
	if days, ok := strings.CutSuffix(spelled, "d"); ok && isNumber(days) {
		spelled, scale = days+"h", 24
	} else if isNumber(spelled) {
		spelled += "s"
	}
	parsed, err := time.ParseDuration(spelled)
	if err != nil || parsed < 0 || int64(parsed) > int64(longestDuration)/scale {
		return fmt.Errorf("%q is not a length of time such as 90s, 36h or 7d, of up to 100 years", text)
	}
	*d = Duration{time.Duration(int64(parsed) * scale), true}
	return nil
}

func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

// Size is a flag such as 512MiB or 2GB.
type Size int64

// UnmarshalText parses a flag's value.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || int64(bytes) < 0 {
		return fmt.Errorf("%q is not a size such as 512MiB or 2GB", text)
	}
	*s = Size(bytes)
	return nil
}
