package claim

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"shardload/internal/fleet"
	"shardload/internal/resp"
)

// The claims of all reducers are one hash, which the last to leave deletes. The 1 is the format version.
//
//	#<hash of a key>   the first mark for that key
//	clock              ticks when a reducer joins or leaves
//	<owner>            the tick at which that reducer left, if it was complete
//
// A reducer is running as long as it is subscribed to a channel of its own, so one that was killed
// stands in nobody's way.
//
// An engine retries the task that noticed a clash, perhaps when the other has left. So a second hash
// remembers for a while the two digests that clashed, and the same rows fail again.
const (
	claimsKey  = "shardload:{claims}:1"
	clashesKey = "shardload:{claims}:1:clashes"
	claimsTTL  = 10 * time.Minute
	clashesTTL = time.Minute
	mostClaims = 100_000 // then the hash starts afresh, even though reducers keep overlapping
)

// board is one reducer's view of the claims. Only clashedBefore is safe for concurrent use.
type board struct {
	servers *fleet.Fleet
	owner   string

	presence *resp.Conn
	everyone string // the channel of all reducers on this database
	joinedAt int64
	refusal  error
	clashes  atomic.Pointer[map[string]string] // as they were at the start
	mended   []string                          // those for which this reducer has other rows
}

// hub is the server on which reducers subscribe.
func (b *board) hub() string { return b.servers.Layout().Shards[0].Master }

func (b *board) channel(owner string) string { return b.everyone + ":" + owner }

// recall learns of earlier clashes. Its trial of PEXPIRE sees to it that nothing is stored that cannot expire.
func (b *board) recall(ctx context.Context) error {
	if err := refuseProxy(ctx, b.servers, b.hub()); err != nil {
		return err
	}
	pipe := b.servers.Home().Pipeline()
	pipe.PExpire(ctx, claimsKey, claimsTTL)
	clashes := pipe.HGetAll(ctx, clashesKey)
	_, err := pipe.Exec(ctx)
	if err == nil {
		b.clashes.Store(new(clashes.Val()))
	}
	return err
}

func (b *board) join(ctx context.Context) error {
	if b.clashes.Load() == nil {
		if err := b.recall(ctx); err != nil {
			return err
		}
	}
	conn, err := b.servers.Dial(ctx, b.hub())
	if err != nil {
		return err
	}
	b.everyone = fmt.Sprint("shardload:claims:", b.servers.Client(b.hub()).Options().DB)
	err = firstError(conn.Do(ctx, []string{"PUBSUB", "NUMSUB", b.everyone},
		[]string{"SUBSCRIBE", b.everyone}, []string{"SUBSCRIBE", b.channel(b.owner)}))
	if err == nil {
		pipe := b.servers.Home().Pipeline()
		tick := pipe.HIncrBy(ctx, claimsKey, "clock", 1)
		pipe.PExpire(ctx, claimsKey, claimsTTL)
		_, err = pipe.Exec(ctx)
		b.joinedAt = tick.Val()
	}
	if err != nil {
		return errors.Join(err, conn.Close())
	}
	b.presence = conn
	return nil
}

func (b *board) clashedBefore(hash uint64) bool {
	clashes := b.clashes.Load()
	return clashes != nil && len(*clashes) > 0 && (*clashes)[keyField(hash)] != ""
}

// post stores the claims, and returns the first that clashes.
func (b *board) post(ctx context.Context, claims []*claim) (clashed *claim, err error) {
	if b.refusal != nil {
		return nil, b.refusal
	}
	if b.presence == nil {
		err = b.join(ctx)
	}
	if err == nil {
		clashed, err = b.compare(ctx, claims)
	}
	if denied(err) {
		b.refusal = err
	}
	return clashed, err
}

func (b *board) compare(ctx context.Context, claims []*claim) (*claim, error) {
	pipe, firsts := b.servers.Home().Pipeline(), make([]*redis.StringCmd, len(claims))
	for i, c := range claims {
		if b.clashesAgain(c) {
			return c, b.servers.Home().PExpire(ctx, clashesKey, clashesTTL).Err()
		}
		pipe.HSetNX(ctx, claimsKey, c.field, c.String())
		firsts[i] = pipe.HGet(ctx, claimsKey, c.field)
	}
	pipe.PExpire(ctx, claimsKey, claimsTTL)
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	overlapping := map[string]bool{b.owner: true}
	for i, c := range claims {
		other, ok := parseMark(firsts[i].Val())
		if _, asked := overlapping[other.owner]; ok && !asked {
			var err error
			if overlapping[other.owner], err = b.overlaps(ctx, other.owner); err != nil {
				return nil, err
			}
		}
		switch {
		case !overlapping[other.owner]:
			pipe.HSet(ctx, claimsKey, c.field, c.String())
			pipe.PExpire(ctx, claimsKey, claimsTTL)
		case c.clashes(other):
			pipe.HSet(ctx, clashesKey, c.field, fmt.Sprintf("%x %x", c.digest, other.digest))
			pipe.PExpire(ctx, clashesKey, clashesTTL)
			_, err := pipe.Exec(ctx)
			return c, err
		}
	}
	_, err := pipe.Exec(ctx)
	return nil, err
}

func (b *board) clashesAgain(c *claim) bool {
	clashes := b.clashes.Load()
	if clashes == nil || (*clashes)[c.field] == "" {
		return false
	}
	noticed, other, _ := strings.Cut((*clashes)[c.field], " ")
	digest := strconv.FormatUint(c.digest, 16)
	if digest != noticed && digest != other {
		b.mended = append(b.mended, c.field)
	}
	return digest == noticed && digest != other
}

// overlaps reports whether the owner is running, or completed after this reducer joined.
func (b *board) overlaps(ctx context.Context, owner string) (bool, error) {
	if running, err := b.subscribed(ctx, b.channel(owner)); running || err != nil {
		return running, err
	}
	leftAt, err := b.servers.Home().HGet(ctx, claimsKey, owner).Int64()
	if errors.Is(err, redis.Nil) {
		return false, nil
	}
	return leftAt > b.joinedAt, err
}

func (b *board) subscribed(ctx context.Context, channel string) (bool, error) {
	counts, err := b.servers.Client(b.hub()).PubSubNumSub(ctx, channel).Result()
	return counts[channel] > 0, err
}

// leave ignores errors, since what it cannot delete expires.
func (b *board) leave(ctx context.Context, complete bool) {
	if b.presence == nil {
		return
	}
	defer func() { _ = b.presence.Close() }()
	home := b.servers.Home()
	pipe := home.Pipeline()
	if complete {
		pipe.HSet(ctx, claimsKey, b.owner, home.HIncrBy(ctx, claimsKey, "clock", 1).Val())
		pipe.PExpire(ctx, claimsKey, claimsTTL)
	}
	size := pipe.HLen(ctx, claimsKey)
	_, _ = pipe.Exec(ctx)
	// Of two that leave at once, at least one finds the other gone.
	_, _ = b.presence.Do(ctx, []string{"UNSUBSCRIBE", b.everyone})
	if complete && len(b.mended) > 0 {
		home.HDel(ctx, clashesKey, b.mended...)
	}
	if others, _ := b.subscribed(ctx, b.everyone); others && size.Val() < mostClaims {
		return
	}
	if home.Unlink(ctx, claimsKey).Err() != nil {
		home.Del(ctx, claimsKey)
	}
}
