package e2e

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"shardload/internal/redistest"
	"shardload/reader"
)

func TestCompatReaderDecodesEveryTypeAndLayout(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), redistest.Start(t, "requirepass s3cret")
	options := reader.Options{Dataset: "d", Redis: "redis://:s3cret@" + server.Addr}
	if _, err := reader.Open(ctx, options); !errors.Is(err, reader.ErrNoDataset) {
		t.Fatalf("before a publish, got %v", err)
	}
	d := datasetOn(t, "--redis", options.Redis)
	for _, c := range servedCases {
		d.loader(0, append(strings.Fields("load --allow-shrink --dataset-version "+c.name+" "+c.flags), d.file(c.rows))...)
		r, err := reader.Open(ctx, options)
		if err != nil || r.Version() != c.name {
			t.Fatalf("opening %s: %v", c.name, err)
		}
		var got []string
		note := func(result any, err error) {
			if values, ok := result.([][]byte); ok {
				for i, value := range values {
					if value == nil {
						values[i] = []byte("nil")
					}
				}
			}
			switch result.(type) {
			case []byte, [][]byte:
				result = fmt.Sprintf("%s", result)
			}
			if err != nil {
				result, _, _ = strings.Cut(strings.Replace(err.Error(), reader.ErrMissing.Error(), "missing", 1), " ")
			}
			got = append(got, fmt.Sprint(result))
		}
		var want string
		switch c.name {
		case "hash":
			note(r.HGet(ctx, "k1", "b"))
			note(r.HGet(ctx, "k1", "c"))
			note(r.HMGet(ctx, "k1", "a", "c", "b"))
			note(r.HGetAll(ctx, "k2"))
			note(r.MHGetAll(ctx, "k1", "none"))
			note(r.MGet(ctx, "k1"))
			want = "|missing|[1 nil ]|map[a:é]|[map[a:1 b:] map[]]|WRONGTYPE"
		case "set":
			note(r.SMembers(ctx, "k1"))
			note(r.SIsMember(ctx, "k1", "22"))
			note(r.SIsMember(ctx, "k1", "3"))
			want = "[1 22]|true|false"
		case "zset":
			note(r.ZRange(ctx, "k1", 0, -1))
			note(r.ZRevRange(ctx, "k1", 0, 0))
			note(r.ZRangeByScore(ctx, "k1", 0.5, math.Inf(1)))
			note(r.ZScore(ctx, "k1", "a"))
			note(r.ZScore(ctx, "k1", "c"))
			want = "[{z -3} {a 0.5} {b 2}]|[{b 2}]|[{a 0.5} {b 2}]|0.5|missing"
		case "list":
			note(r.LRange(ctx, "k1", 1, -1))
			note(r.LRange(ctx, "none", 0, -1))
			want = "[a b]|[]"
		default:
			note(r.Get(ctx, "k2"))
			note(r.Get(ctx, "k3"))
			note(r.Get(ctx, "none"))
			note(r.MGet(ctx, "k3", "k1", "none", "k2"))
			note(r.MGet(ctx))
			note(r.Exists(ctx, "k3"))
			note(r.HGetAll(ctx, "k1"))
			want = "007||missing|[ é\x00$-1 nil 007]|[]|true|WRONGTYPE"
		}
		if text := strings.Join(got, "|"); text != want {
			t.Errorf("%s: got %q, want %q", c.name, text, want)
		}
		r.Close()
		if _, err := r.Get(ctx, "k1"); !errors.Is(err, reader.ErrClosed) {
			t.Errorf("after Close, got %v", err)
		}
	}
}

func TestReaderCallThatGivesUpDisturbsNoOther(t *testing.T) {
	t.Parallel()
	_, server := smallDataset(t, "a\t1\nb\t2\n")
	r, err := reader.Open(t.Context(), reader.Options{Dataset: "d", Redis: server.Addr, Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	server.Pause()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := r.Get(ctx, "a"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("from a frozen server, got %v", err)
	}
	server.Resume()
	if got, err := r.Get(t.Context(), "b"); string(got) != "2" {
		t.Errorf("the next call got %q, %v", got, err)
	}
}
