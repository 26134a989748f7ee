package fleet

import (
	"testing"

	"shardload/internal/redistest"
	"shardload/internal/value"
)

func TestTwemproxy(t *testing.T) {
	t.Parallel()
	for _, password := range []string{"", secret} {
		var config, settings []string
		if password != "" {
			config, settings = []string{"requirepass " + password}, []string{"redis_auth: " + password}
		}
		server := redistest.Start(t, config...)
		addr := redistest.StartTwemproxy(t, []redistest.Backend{{Name: "a", Addr: server.Addr}}, settings...).Addr
		url := "redis://:" + password + "@" + addr
		for _, options := range []Options{{Redis: url}, {ShardsFile: shardsFile(t, "crc32", url)}} {
			f := open(t, options)
			proxy, err := f.Proxy(t.Context(), addr)
			check(t, err)
			equal(t, proxy, true)
			write(t, f)
			equal(t, server.Do("DEL", "dialed", "home"), any(int64(2)))
			got, err := f.Settings(t.Context(), dial(t, f, addr))
			check(t, err)
			equal(t, got, Settings{value.DefaultLimits(), 64 << 20, false, 512 << 20, true})
		}
		wantOpenError(t, Options{Redis: url + "/2"}, usage, addr+" is a twemproxy, which takes no user name or database number")
		if password != "" {
			wantOpenError(t, Options{Redis: addr}, permanent, addr+" needs a password...")
			wantOpenError(t, Options{Redis: "redis://:x" + secret + "@" + addr}, permanent, addr+" refused the password: ERR invalid password")
		}
	}
}

// The link lets PING through and often resets on the longer replies, as twemproxy seems to.
func TestCompatResetsAreNotAProxy(t *testing.T) {
	t.Parallel()
	for _, password := range []string{"", secret} {
		link := redistest.NewLink(t, redistest.Start(t, `requirepass "`+password+`"`).Addr)
		for seed := range 100 {
			link.ResetRandomly(uint64(seed), 60+5*seed)
			f, err := Open(t.Context(), Options{Redis: "redis://:" + password + "@" + link.Addr})
			if err != nil {
				wantError(t, err, passing, link.Addr+" closed the connection without an answer...")
			} else if proxy, _ := f.Proxy(t.Context(), link.Addr); proxy {
				t.Fatalf("seed %d: a real server was taken for a proxy", seed)
			}
		}
		if link.Resets() < 100 {
			t.Errorf("only %d resets struck", link.Resets())
		}
	}
}
