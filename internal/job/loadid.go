package job

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"

	"shardload/internal/fault"
	"shardload/internal/group"
	"shardload/internal/value"
)

// WriteAll adds every value in spool, and flushes.
//
// Each key's own record stops an id that is reused for other rows, but only once the load reaches
// that key. Keys changed by then would change again under a new id. So a digest of each whole input
// is kept too, and checked before the first write.
func (l *Load) WriteAll(ctx context.Context, spool *group.Spool) error {
	if !l.Options.Once() || l.Fleet == nil {
		if err := spool.Each(ctx, l.Add); err != nil {
			return err
		}
		return l.Flush()
	}
	name, home := l.inputRecord(), l.Fleet.Home()
	earlier, err := home.Get(ctx, name).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return fmt.Errorf("cannot look up --load-id: %w", err)
	}
	if earlier != "" {
		if digest, err := l.digest(ctx, spool, func(value.Value) error { return nil }); err != nil {
			return err
		} else if digest != earlier {
			return fault.Usagef("--load-id %s has already applied other rows, so nothing was written (give each input an id of its own)", l.Options.LoadID)
		}
	}
	digest, err := l.digest(ctx, spool, l.Add)
	if err == nil {
		err = l.Flush()
	}
	if err == nil {
		// The rows are applied, and their own records guard them if this one is lost.
		_ = home.Set(ctx, name, digest, l.Options.KeepRecords).Err()
	}
	return err
}

// inputRecord names the digest. One id may serve loads that cannot meet in a key, or the parts of one job.
func (l *Load) inputRecord() string {
	f := l.flags
	scope := fmt.Sprintf("%v %v %q %q %q %v", l.Options.Type, l.Options.Mode, f.Dataset.Name, f.Rows.Prefix, f.Rows.KeyTemplate, f.Tasks.Part)
	return fmt.Sprintf("shardload:input:1:%s:%x", l.Options.LoadID, xxhash.Sum64String(scope))
}

// digest hands each value to sink, and sums them up in a way that does not depend on their order.
func (l *Load) digest(ctx context.Context, spool *group.Spool, sink group.Sink) (string, error) {
	var folder value.Folder
	var sum uint64
	err := spool.Each(ctx, func(v value.Value) error {
		folder.Fold(l.Options.Shape(), v)
		digest := l.Options.Digest(&folder, v.Key)
		sum += digest * (digest>>32 | 1) // a plain sum would not tell which key has which entries
		return sink(v)
	})
	return strconv.FormatUint(sum, 16), err
}
