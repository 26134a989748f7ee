package reader

import (
	"bytes"
	"context"
	"strconv"

	"shardload/internal/resp"
)

// Get is the value of a string, or ErrMissing.
func (r *Reader) Get(ctx context.Context, key string) ([]byte, error) {
	return present(one(ctx, r, decodeValue, "GET", key))
}

// MGet reads strings from all their shards in one round. The value of a missing key is nil, and
// no other is. The values share memory, so keeping one may keep the others.
func (r *Reader) MGet(ctx context.Context, keys ...string) ([][]byte, error) {
	const largestBlock = 64 << 10
	values, block := make([][]byte, len(keys)), []byte{}
	err := r.each(ctx, "GET", keys, nil, func(i int, reply []byte) {
		content, _ := resp.CutBulk(reply)
		if content == nil {
			return
		}
		if len(content) > cap(block)-len(block) {
			block = make([]byte, 0, max(len(content), min(len(reply)*(len(keys)-i), largestBlock)))
		}
		block = append(block, content...)
		values[i] = block[len(block)-len(content) : len(block) : len(block)]
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

// Exists reports whether there is such a key.
func (r *Reader) Exists(ctx context.Context, key string) (bool, error) {
	return one(ctx, r, decodeBool, "EXISTS", key)
}

// HGet is one field of a hash, or ErrMissing.
func (r *Reader) HGet(ctx context.Context, key, field string) ([]byte, error) {
	return present(one(ctx, r, decodeValue, "HGET", key, field))
}

// HMGet is some fields of a hash. The value of a missing field is nil.
func (r *Reader) HMGet(ctx context.Context, key string, fields ...string) ([][]byte, error) {
	if len(fields) == 0 {
		return nil, nil
	}
	return one(ctx, r, decodeValues, "HMGET", key, fields...)
}

// HGetAll is a whole hash, which is empty if the key is missing.
func (r *Reader) HGetAll(ctx context.Context, key string) (map[string]string, error) {
	return one(ctx, r, decodeHash, "HGETALL", key)
}

// MHGetAll is HGetAll for many keys, in one round and from one version.
func (r *Reader) MHGetAll(ctx context.Context, keys ...string) ([]map[string]string, error) {
	hashes := make([]map[string]string, len(keys))
	if err := r.each(ctx, "HGETALL", keys, nil, func(i int, reply []byte) { hashes[i] = decodeHash(reply) }); err != nil {
		return nil, err
	}
	return hashes, nil
}

// SMembers is a whole set, in no order.
func (r *Reader) SMembers(ctx context.Context, key string) ([]string, error) {
	return one(ctx, r, decodeTexts, "SMEMBERS", key)
}

// SIsMember reports whether a set has a member.
func (r *Reader) SIsMember(ctx context.Context, key, member string) (bool, error) {
	return one(ctx, r, decodeBool, "SISMEMBER", key, member)
}

// LRange is a list from position start to stop, both included. Negative ones count from the end.
func (r *Reader) LRange(ctx context.Context, key string, start, stop int) ([]string, error) {
	return one(ctx, r, decodeTexts, "LRANGE", key, strconv.Itoa(start), strconv.Itoa(stop))
}

// Scored is a member of a zset.
type Scored struct {
	Member string
	Score  float64
}

// ZRange is a zset by rank from the lowest score, with positions as in LRange.
func (r *Reader) ZRange(ctx context.Context, key string, start, stop int) ([]Scored, error) {
	return one(ctx, r, decodeScored, "ZRANGE", key, strconv.Itoa(start), strconv.Itoa(stop), "WITHSCORES")
}

// ZRevRange is ZRange from the highest score.
func (r *Reader) ZRevRange(ctx context.Context, key string, start, stop int) ([]Scored, error) {
	return one(ctx, r, decodeScored, "ZREVRANGE", key, strconv.Itoa(start), strconv.Itoa(stop), "WITHSCORES")
}

// ZRangeByScore is the members whose score is from low to high, both included, the lowest first.
func (r *Reader) ZRangeByScore(ctx context.Context, key string, low, high float64) ([]Scored, error) {
	from, to := strconv.FormatFloat(low, 'g', -1, 64), strconv.FormatFloat(high, 'g', -1, 64)
	return one(ctx, r, decodeScored, "ZRANGEBYSCORE", key, from, to, "WITHSCORES")
}

// ZScore is the score of a member, or ErrMissing.
func (r *Reader) ZScore(ctx context.Context, key, member string) (float64, error) {
	text, err := present(one(ctx, r, decodeValue, "ZSCORE", key, member))
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(string(text), 64)
}

func present(content []byte, err error) ([]byte, error) {
	if content == nil && err == nil {
		return nil, ErrMissing
	}
	return content, err
}

func decodeBool(reply []byte) bool { return reply[1] == '1' }

func decodeValue(reply []byte) []byte {
	content, _ := resp.CutBulk(reply)
	return bytes.Clone(content)
}

func decodeValues(reply []byte) [][]byte {
	n, rest := resp.CutHeader(bytes.Clone(reply))
	values := make([][]byte, n)
	for i := range values {
		values[i], rest = resp.CutBulk(rest)
	}
	return values
}

// decodeTexts makes one string, of which the elements are pieces.
func decodeTexts(reply []byte) []string {
	n, rest := resp.CutHeader(reply)
	all, texts := string(reply), make([]string, n)
	for i := range texts {
		var content []byte
		content, rest = resp.CutBulk(rest)
		end := len(all) - len(rest) - len("\r\n")
		texts[i] = all[end-len(content) : end]
	}
	return texts
}

func decodeHash(reply []byte) map[string]string {
	texts := decodeTexts(reply)
	hash := make(map[string]string, len(texts)/2)
	for i := 0; i < len(texts); i += 2 {
		hash[texts[i]] = texts[i+1]
	}
	return hash
}

func decodeScored(reply []byte) []Scored {
	texts := decodeTexts(reply)
	members := make([]Scored, len(texts)/2)
	for i := range members {
		score, _ := strconv.ParseFloat(texts[2*i+1], 64) // the server printed it
		members[i] = Scored{texts[2*i], score}
	}
	return members
}
