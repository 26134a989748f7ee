package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shardload/internal/resp"
)

// login is all that a URL says besides the address.
type login struct {
	user, password string
	db             int
	tls            bool
}

// or fills what l leaves open from other.
func (l login) or(other login) login {
	return login{cmp.Or(l.user, other.user), cmp.Or(l.password, other.password), cmp.Or(l.db, other.db), l.tls || other.tls}
}

var hostName = regexp.MustCompile(`^[\w.-]+$`)

// parseURL takes host[:port][/db] or redis[s]://[user][:password@]host[:port][/db].
// Its errors quote nothing, since any part of a malformed URL may be a password.
func parseURL(text string) (addr string, l login, err error) {
	text = strings.TrimSpace(text)
	bare := !strings.Contains(text, "://")
	if bare {
		text = "redis://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil, bare && u.User != nil, strings.ContainsAny(text, "?#"), strings.Contains(u.Path, "@"):
		return "", l, errors.New("is not host:port or redis[s]://[user:password@]host:port[/database] " +
			"(in a password, percent-encode , / ? # % and spaces, or use --password-file)")
	case u.Scheme != "redis" && u.Scheme != "rediss":
		return "", l, errors.New("has a scheme other than redis:// and rediss://")
	}
	host := u.Hostname()
	if _, err := netip.ParseAddr(host); err != nil && !hostName.MatchString(host) {
		return "", l, errors.New("has no valid host name or IP address")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "6379"), 10, 16)
	if err != nil || port == 0 {
		return "", l, errors.New("has a port that is not from 1 to 65535")
	}
	db, err := strconv.ParseUint(cmp.Or(strings.Trim(u.Path, "/"), "0"), 10, 31)
	if err != nil {
		return "", l, errors.New("has a path that is not a database number")
	}
	password, _ := u.User.Password()
	return net.JoinHostPort(host, strconv.Itoa(int(port))), login{u.User.Username(), password, int(db), u.Scheme == "rediss"}, nil
}

// parseSeeds takes URLs separated by commas. They name one fleet, so what one says holds for all.
func parseSeeds(list string) (addrs []string, shared login, err error) {
	for i, text := range strings.Split(strings.TrimRight(list, ", "), ",") {
		addr, l, err := parseURL(text)
		if err != nil {
			return nil, shared, fmt.Errorf("address %d %w", i+1, err)
		}
		if shared.or(l) != l.or(shared) {
			return nil, shared, fmt.Errorf("address %d has another user, password or database than an earlier one "+
				"(for separate servers use --shards)", i+1)
		}
		shared = shared.or(l)
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs, shared, nil
}

// WithoutPassword returns Options.Redis fit for printing, and whether a password was taken out.
// Nothing of a malformed list is kept.
func WithoutPassword(list string) (printable string, removed bool) {
	if list == "" {
		return "", false
	}
	addrs, l, err := parseSeeds(list)
	if err != nil {
		return "MALFORMED-URL", false
	}
	u := url.URL{Scheme: "redis"}
	if l.tls {
		u.Scheme = "rediss"
	}
	if l.user != "" {
		u.User = url.User(l.user)
	}
	if l.db != 0 {
		u.Path = strconv.Itoa(l.db)
	}
	if l != (login{password: l.password}) {
		for i := range addrs {
			u.Host = addrs[i]
			addrs[i] = strings.ReplaceAll(u.String(), ",", "%2C")
		}
	}
	return strings.Join(addrs, ","), l.password != ""
}

// RedirectTarget is the address that a MOVED or ASK reply of the server at from points to.
// It is not ok for another reply, or when the server does not know the address.
func RedirectTarget(from string, reply resp.Error) (addr string, ok bool) {
	words := strings.Fields(string(reply))
	if len(words) != 3 || words[0] != "MOVED" && words[0] != "ASK" {
		return "", false
	}
	colon := strings.LastIndexByte(words[2], ':') // an IPv6 address comes without brackets
	if colon < 0 || words[2][:colon] == "?" || words[2] == ":0" {
		return "", false
	}
	return announced(from, strings.Trim(words[2][:colon], "[]"), words[2][colon+1:]), true
}

// announced is our address for a server that the one at from calls host and port.
// No host means from's own, and so does loopback when from is another machine. A node that has
// only a TLS port may call it 0.
func announced(from, host, port string) string {
	fromHost, fromPort, _ := net.SplitHostPort(from)
	if host == "" || isLoopback(host) && !isLoopback(fromHost) {
		host = fromHost
	}
	if port == "0" {
		port = fromPort
	}
	return net.JoinHostPort(host, port)
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
