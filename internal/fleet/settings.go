package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"shardload/internal/resp"
	"shardload/internal/value"
)

// Settings are the parts of a server's configuration that a load depends on.
type Settings struct {
	Limits             value.Limits
	ReplicaBufferLimit int64 // the lower of the soft and hard limits that are set; 0 if neither is
	LazyFree           bool  // lazyfree-lazy-server-del
	MaxBulk            int64 // proto-max-bulk-len
	Hidden             bool  // CONFIG was denied, so these are Redis's defaults
}

// Overrides are the limits that the user vouches for. Nil leaves a limit to the server.
type Overrides struct {
	HashEntries, HashValue, SetEntries, SetValue, IntSetEntries, ZSetEntries, ZSetValue, ListSize *int
}

// Settings asks the server at the end of conn, in one round trip. The user's Overrides win.
// A server that Open or Proxy found to be a twemproxy is not asked.
func (f *Fleet) Settings(ctx context.Context, conn *resp.Conn) (Settings, error) {
	config, err := f.readConfig(ctx, conn)
	if err != nil {
		return Settings{}, err
	}
	s := Settings{
		Limits: value.DefaultLimits(), ReplicaBufferLimit: 64 << 20, MaxBulk: 512 << 20,
		LazyFree: config["lazyfree-lazy-server-del"] == "yes", Hidden: len(config) == 0,
	}
	if text, ok := config["proto-max-bulk-len"]; ok {
		s.MaxBulk = number(text)
	}
	if text, ok := config["client-output-buffer-limit"]; ok {
		s.ReplicaBufferLimit = ReplicaBufferLimit(text)
	}
	if _, ok := config["set-max-intset-entries"]; ok {
		s.Limits.SetEntries, s.Limits.SetValue = 0, 0 // unless the server is new enough to list them too
	}
	set := func(limit, override *int, name string) {
		if override != nil {
			*limit = *override
		} else if text, ok := config[name]; ok {
			*limit = int(number(text))
		}
	}
	limits, user := &s.Limits, f.options.Overrides
	set(&limits.HashEntries, user.HashEntries, "hash-max-listpack-entries")
	set(&limits.HashValue, user.HashValue, "hash-max-listpack-value")
	set(&limits.SetEntries, user.SetEntries, "set-max-listpack-entries")
	set(&limits.SetValue, user.SetValue, "set-max-listpack-value")
	set(&limits.IntSetEntries, user.IntSetEntries, "set-max-intset-entries")
	set(&limits.ZSetEntries, user.ZSetEntries, "zset-max-listpack-entries")
	set(&limits.ZSetValue, user.ZSetValue, "zset-max-listpack-value")
	set(&limits.ListSize, user.ListSize, "list-max-listpack-size")
	return s, nil
}

// readConfig returns the settings by their names in Redis 7, or none if the server hides them.
func (f *Fleet) readConfig(ctx context.Context, conn *resp.Conn) (map[string]string, error) {
	config, addr := map[string]string{}, conn.RemoteAddr().String()
	if s, ours := conn.Conn.(*socket); ours {
		addr = s.addr
	}
	if proxy, _ := f.proxies.Load(addr); proxy == true {
		return config, nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	replies, err := conn.Do(ctx, // 6.2 takes one pattern at a time
		[]string{"CONFIG", "GET", "*-max-*"},
		[]string{"CONFIG", "GET", "client-output-buffer-limit"},
		[]string{"CONFIG", "GET", "lazyfree-lazy-server-del"})
	l := f.loginFor(addr)
	for _, reply := range replies {
		if refusal := l.refusal("CONFIG", reply); refusal != nil {
			return nil, fmt.Errorf("%s %w", addr, refusal)
		}
		if reply.Err != "" && !denied(reply.Err) {
			return nil, fmt.Errorf("%s is not ready: %w", addr, reply.Err)
		}
		for name, setting := range fields(reply) {
			config[strings.Replace(name, "ziplist", "listpack", 1)] = setting.Text
		}
	}
	if err != nil {
		return nil, streamError(ctx, addr, l.tls, err)
	}
	return config, nil
}

// ReplicaBufferLimit reads "normal 0 0 0 slave 268435456 67108864 60 pubsub ...": class, hard, soft, seconds.
func ReplicaBufferLimit(text string) int64 {
	for class := range slices.Chunk(strings.Fields(text), 4) {
		if len(class) == 4 && (class[0] == "slave" || class[0] == "replica") {
			hard, soft := number(class[1]), number(class[2])
			if hard == 0 || soft == 0 {
				return max(hard, soft)
			}
			return min(hard, soft)
		}
	}
	return 0
}
