package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"shardload/internal/resp"
)

// Release is the first two numbers of a version.
type Release [2]int

// ParseRelease reads a version such as 7.2.4. Anything else is older than all.
func ParseRelease(version string) (r Release) {
	_, _ = fmt.Sscanf(version, "%d.%d", &r[0], &r[1])
	return r
}

// Before reports whether r is the older.
func (r Release) Before(other Release) bool { return slices.Compare(r[:], other[:]) < 0 }

// Abilities is what a replica can apply. It passes over a command that it cannot, and confirms it all the same.
type Abilities struct {
	Release         Release
	Restore, MSetEx bool
	Follows         bool // it is a replica at present
}

// AbilitiesOf asks the replica at addr, with commands that no ACL can deny.
func (f *Fleet) AbilitiesOf(ctx context.Context, addr string) (Abilities, error) {
	replies, err := f.ask(ctx, addr, f.loginFor(addr), []string{"HELLO", "2"}, []string{"RESTORE"}, []string{"MSETEX"})
	if err != nil {
		return Abilities{}, err
	}
	hello := fields(replies[0])
	if hello["version"].Text == "" {
		return Abilities{}, fmt.Errorf("%s does not tell its version", addr)
	}
	return Abilities{ParseRelease(hello["version"].Text), LacksArguments(replies[1]), LacksArguments(replies[2]), hello["role"].Text == "replica"}, nil
}

// LacksArguments reports whether a server has refused a command that it knows, for the number of its arguments.
func LacksArguments(reply resp.Reply) bool {
	return strings.HasPrefix(string(reply.Err), "ERR wrong number of arguments")
}
