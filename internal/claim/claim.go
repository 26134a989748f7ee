// Package claim lets reducers of plain rows, which carry no proof that they are whole, learn of one
// another through Redis.
//
// Keys notices reducers that run at once and have different rows for one key. Attempts keeps a
// Hadoop attempt that was cut off from spoiling what its twin wrote. All that they store is under
// "shardload:" and expires. Where the server does not allow it, they do without and say so.
package claim

import (
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"shardload/internal/fleet"
	"shardload/internal/resp"
)

var errProxy = resp.Error("ERR a proxy has no Pub/Sub or WATCH")

// refuseProxy is an error for a twemproxy, which would hang up on what this package sends.
func refuseProxy(ctx context.Context, servers *fleet.Fleet, addr string) error {
	proxy, err := servers.Proxy(ctx, addr)
	if proxy {
		return errProxy
	}
	return err
}

// errorCode is the first word of an error that a server gave, or empty for any other error.
func errorCode(err error) string {
	if reply, ok := errors.AsType[resp.Error](err); ok {
		return reply.Code()
	}
	if reply, ok := errors.AsType[redis.Error](err); ok {
		code, _, _ := strings.Cut(reply.Error(), " ")
		return code
	}
	return ""
}

// denied reports whether a command is missing or not allowed.
func denied(err error) bool {
	return errorCode(err) == "NOPERM" || errorCode(err) == "ERR" && !strings.Contains(err.Error(), "max number of clients")
}

// firstError is the error of an exchange, or else that of a reply.
func firstError(replies []resp.Reply, err error) error {
	for _, reply := range replies {
		if err == nil && reply.Err != "" {
			err = reply.Err
		}
	}
	return err
}
