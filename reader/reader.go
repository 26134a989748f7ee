// Package reader reads a dataset that shardload has loaded, from any topology.
//
// A Reader follows publishes and rollbacks, spreads reads over each shard's healthy replicas, turns
// to another server when one fails, and decodes packed and compressed values. Keys are those that
// were loaded, with any --prefix. Each call is answered from one version.
//
// Open one Reader for a dataset and share it: it is safe for concurrent use, and calls that overlap
// share their writes to the servers. What a call returns is the caller's.
package reader

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"shardload/internal/dataset"
	"shardload/internal/fleet"
	"shardload/internal/keyspace"
	"shardload/internal/relay"
	"shardload/internal/resp"
)

var (
	// ErrMissing is the error for a key, field or member that the current version does not have.
	ErrMissing = errors.New("the dataset has no such entry")
	// ErrNoDataset is wrapped by Open's error if no version of the dataset has been published.
	ErrNoDataset = dataset.ErrNotFound
	// ErrClosed is the error for a read after Close.
	ErrClosed = relay.ErrClosed
)

// Options name a dataset and its servers. Each mirrors the loader's flag, which errors name.
type Options struct {
	Dataset string

	Redis        string // host:port or redis[s]:// URLs, separated by commas; a Cluster is detected
	Sentinel     string // the master's name; Redis then lists the sentinels
	ShardsFile   string // in place of Redis; changes to its addresses are picked up
	PasswordFile string

	TLSCA, TLSCert, TLSKey string // PEM files
	TLSServerName          string

	// Timeout is how long a read looks for a server that can answer: 5 seconds if 0.
	// A call's context can end it sooner.
	Timeout time.Duration
	// Logf, if set, hears of each new version and of changes in the servers' health, from any goroutine.
	Logf func(format string, args ...any)
}

// Reader is an open dataset.
type Reader struct {
	fleet *fleet.Fleet
	relay *relay.Relay
	calls sync.Pool
}

// Open connects and finds the current version. The context bounds only that.
func Open(ctx context.Context, opts Options) (*Reader, error) {
	if err := keyspace.CheckName(opts.Dataset); err != nil {
		return nil, fmt.Errorf("dataset %w", err)
	}
	servers, err := fleet.Open(ctx, fleet.Options{
		Redis: opts.Redis, Sentinel: opts.Sentinel, ShardsFile: opts.ShardsFile, PasswordFile: opts.PasswordFile,
		TLS:      fleet.TLSOptions{CA: opts.TLSCA, Cert: opts.TLSCert, Key: opts.TLSKey, ServerName: opts.TLSServerName},
		RetryFor: relay.DefaultTimeout,
	})
	if err != nil {
		return nil, err
	}
	data, err := relay.Open(ctx, servers, relay.Options{Dataset: opts.Dataset, Timeout: opts.Timeout, Notef: opts.Logf})
	if err != nil {
		return nil, errors.Join(err, servers.Close())
	}
	r := &Reader{fleet: servers, relay: data}
	r.calls.New = func() any { return &call{Batch: data.NewBatch()} }
	return r, nil
}

// Close ends the reads in flight, and closes all connections.
func (r *Reader) Close() error {
	r.relay.Close()
	return r.fleet.Close()
}

// Version is the label of the version that reads go to now.
func (r *Reader) Version() string { return r.relay.Version().Label }

// A call is a batch and the bytes of its arguments.
type call struct {
	*relay.Batch
	text []byte
	args [][]byte
}

func (c *call) bytes(text string) []byte {
	c.text = append(c.text, text...)
	return c.text[len(c.text)-len(text):]
}

// each runs a command on every key in one round, and visits the replies, none of which is an error.
func (r *Reader) each(ctx context.Context, name string, keys, args []string, visit func(i int, reply []byte)) error {
	c := r.calls.Get().(*call)
	defer func() {
		c.Reset()
		c.text, c.args = c.text[:0], c.args[:0]
		r.calls.Put(c)
	}()
	for _, arg := range args {
		c.args = append(c.args, c.bytes(arg))
	}
	for _, key := range keys {
		c.Add(name, c.bytes(key), c.args)
	}
	if err := c.Run(ctx); err != nil {
		return err
	}
	for i := range keys {
		reply := c.Reply(i)
		if refusal := resp.ErrorOf(reply); refusal != "" {
			return refusal
		}
		visit(i, reply)
	}
	return nil
}

// one runs a command on one key.
func one[T any](ctx context.Context, r *Reader, decode func([]byte) T, name, key string, args ...string) (result T, err error) {
	err = r.each(ctx, name, []string{key}, args, func(_ int, reply []byte) { result = decode(reply) })
	return result, err
}
