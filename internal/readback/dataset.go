package readback

import (
	"fmt"

	"shardload/internal/fault"
	"shardload/internal/keyspace"
	"shardload/internal/value"
)

// Unpacker turns stored keys into those that a dataset's readers see. It is not safe for concurrent use.
type Unpacker struct {
	Space *keyspace.Space // nil for keys that are stored as they are

	plain, body []byte
}

// Each visits the users' keys in a stored key that was read: one, or those of a bucket.
func (u *Unpacker) Each(stored Found, visit func(Found) error) error {
	switch {
	case u.Space == nil:
		return visit(stored)
	case stored.Type != u.Space.StoredType():
		return fmt.Errorf("key %s is a %s, but its dataset stores a %s there", fault.Quote(stored.Key), stored.Type, u.Space.StoredType())
	case u.Space.Type != value.String:
		stored.Key, _ = u.Space.Cut(stored.Key)
		return visit(stored)
	}
	one := stored
	one.Type, one.Len = value.String, 1
	one.Key, _ = u.Space.Cut(stored.Key)
	for rest := stored.Body; len(rest) > 0; {
		var content []byte
		var err error
		if u.Space.Packed() {
			one.Key, rest = value.NextElement(rest)
		}
		content, rest = value.NextElement(rest)
		if u.plain, err = u.Space.AppendPlain(u.plain[:0], content); err != nil {
			return fmt.Errorf("key %s: %w", fault.Quote(one.Key), err)
		}
		u.body = value.AppendElement(u.body[:0], u.plain)
		one.Body = u.body
		if err := visit(one); err != nil {
			return err
		}
	}
	return nil
}
