// Package keyspace says where and how a version of a dataset stores a user's key. It does no I/O.
//
// A user's key is the name that readers ask for. It includes the --prefix of the load.
//
//	layout keys     ctr@7:user:42                      holds the value
//	layout packed   ctr@7:<bucket>, field "user:42"    bucket = xxhash64("user:42") mod Buckets
//
// On every topology the stored key picks the shard, so route it like any other key. Under scheme
// mod a bucket's number leaves the same remainder as the user's key, and so lands on that key's shard.
// docs/stored-format.md is the specification.
package keyspace

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"shardload/internal/fault"
	"shardload/internal/route"
	"shardload/internal/value"
)

// The layouts.
const (
	Keys   = "keys"
	Packed = "packed"
)

// Shape is how a version is stored. It is fixed when the version is begun.
type Shape struct {
	Type     value.Type `json:"type"` // as the user sees it: string, if packed
	Layout   string     `json:"layout"`
	Prefix   string     `json:"prefix,omitempty"` // the load's --prefix, which is part of every user's key
	Buckets  uint64     `json:"buckets,omitempty"`
	Mod      int        `json:"mod,omitempty"` // if packed under scheme mod, the shard count, which divides Buckets
	Compress string     `json:"compress,omitempty"`
}

// Packed reports whether the values are fields of buckets.
func (s Shape) Packed() bool { return s.Layout == Packed }

// StoredType is the type of the keys on the servers.
func (s Shape) StoredType() value.Type {
	if s.Packed() {
		return value.Hash
	}
	return s.Type
}

// Space is the keys of one version. It is safe for concurrent use.
type Space struct {
	Shape
	keyPrefix string
	digits    route.Router // only if Mod is set
}

// New checks a shape, which may come from a server.
func New(dataset, label string, shape Shape) (*Space, error) {
	s := &Space{Shape: shape, keyPrefix: KeyPrefix(dataset, label)}
	switch {
	case shape.Layout != Keys && !shape.Packed():
		return nil, fmt.Errorf("layout %s is neither keys nor packed", fault.Quote(shape.Layout))
	case shape.Compress != "" && shape.Compress != Zstd && shape.Compress != Snappy:
		return nil, fmt.Errorf("compression %s is neither zstd nor snappy", fault.Quote(shape.Compress))
	case shape.Packed() && (shape.Buckets == 0 || shape.Mod < 0 || shape.Buckets%uint64(max(shape.Mod, 1)) != 0):
		return nil, fmt.Errorf("%d buckets cannot be spread over %d shards", shape.Buckets, max(shape.Mod, 1))
	case shape.Packed() && shape.Mod > 0:
		var err error
		s.digits, err = route.Scheme{Name: "mod", Nodes: make([]route.Node, shape.Mod)}.Router()
		return s, err
	}
	return s, nil
}

// KeyPrefix starts every stored key of a version, and no key of another.
func KeyPrefix(dataset, label string) string { return dataset + "@" + label + ":" }

// KeyPrefix starts every stored key of the version.
func (s *Space) KeyPrefix() string { return s.keyPrefix }

// AppendKey appends the stored key that holds a user's key. If that is a bucket, the user's key is the field.
func (s *Space) AppendKey(dst, key []byte) []byte {
	dst = append(dst, s.keyPrefix...)
	if s.Packed() {
		return strconv.AppendUint(dst, s.Bucket(key), 10)
	}
	return append(dst, key...)
}

// Bucket is the number of the bucket that holds a user's key in the packed layout.
func (s *Space) Bucket(key []byte) uint64 {
	hash := xxhash.Sum64(key)
	if s.digits == nil {
		return hash % s.Buckets
	}
	shards := uint64(s.Mod)
	return hash%(s.Buckets/shards)*shards + uint64(s.digits.Shard(key))
}

// Cut gives what follows the version's prefix in a stored key: the user's key, or a bucket's number.
func (s *Space) Cut(stored []byte) (rest []byte, ok bool) {
	return bytes.CutPrefix(stored, []byte(s.keyPrefix))
}

// CheckName refuses what cannot be the name of a dataset or the label of a version.
func CheckName(name string) error {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
	if name == "" || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("%s is not a name: use letters, digits, and _ . -", fault.Quote(name))
	}
	return nil
}
