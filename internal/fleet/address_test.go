package fleet

import (
	"strings"
	"testing"

	"shardload/internal/resp"
)

func TestURLForms(t *testing.T) {
	for given, want := range map[string]string{
		"":                                  "",
		"cache":                             "cache:6379",
		" a:1, b_2.example:2,":              "a:1,b_2.example:2",
		"[::1]:7000":                        "[::1]:7000",
		"REDIS://a/":                        "a:6379",
		"redis://:" + secret + "@a:1":       "a:1",
		"rediss://u:" + secret + "@a:1/3,b": "rediss://u@a:1/3,rediss://u@b:6379/3",
		"redis://u%2Cv@[::1]":               "redis://u%2Cv@[::1]:6379",
	} {
		got, removed := WithoutPassword(given)
		equal(t, got, want)
		equal(t, removed, strings.Contains(given, secret))
		again, _ := WithoutPassword(got)
		equal(t, again, want)
	}
}

func TestMalformedURLsShowNoPassword(t *testing.T) {
	const form = "is not host:port or redis[s]://[user:password@]host:port[/database] ..."
	for given, problem := range map[string]string{
		"redis://:" + secret:                     "1 " + form,
		"redis://u:" + secret:                    "1 " + form,
		":" + secret + "@a:1":                    "1 " + form,
		"redis:/:" + secret + "@a":               "1 " + form,
		"redis://:" + secret + "%zz@a":           "1 " + form,
		"redis://:" + secret + " x@a":            "1 " + form,
		"redis://u:12/" + secret + "@a":          "1 " + form,
		"redis://u:12#" + secret + "@a":          "1 " + form,
		"redis://u:12," + secret + "@a":          "2 " + form,
		"redis://a?password=" + secret:           "1 " + form,
		"a:1,password=" + secret:                 "2 has no valid host name or IP address",
		"a,,b":                                   "2 has no valid host name or IP address",
		"http://:" + secret + "@a":               "1 has a scheme other than redis:// and rediss://",
		"a:65536":                                "1 has a port that is not from 1 to 65535",
		"redis://a/" + secret:                    "1 has a path that is not a database number",
		"redis://:x@a,redis://:" + secret + "@b": "2 has another user, password or database than an earlier one (for separate servers use --shards)",
	} {
		_, _, err := parseSeeds(given)
		wantError(t, err, passing, "address "+problem)
		printable, _ := WithoutPassword(given)
		equal(t, printable, "MALFORMED-URL")
	}
}

func TestRedirectTarget(t *testing.T) {
	for _, c := range []struct{ from, reply, want string }{
		{"a:1", "MOVED 5 10.0.0.2:7001", "10.0.0.2:7001"},
		{"a:1", "ASK 5 node.example:7001", "node.example:7001"},
		{"a:1", "ASK 5 :7001", "a:7001"},
		{"[fd00::1]:1", "MOVED 5 :7001", "[fd00::1]:7001"},
		{"a:1", "MOVED 5 fd00::2:7001", "[fd00::2]:7001"},
		{"a:1", "MOVED 5 127.0.0.1:7001", "a:7001"},
		{"localhost:1", "MOVED 5 127.0.0.2:7001", "127.0.0.2:7001"},
		{"a:1", "ASK 5 ?:7001", ""},
		{"a:1", "MOVED 5 b:0", "b:1"},
		{"a:1", "MOVED 5 :0", ""},
		{"a:1", "MOVED 5", ""},
		{"a:1", "ERR no a:1", ""},
	} {
		got, ok := RedirectTarget(c.from, resp.Error(c.reply))
		if got != c.want || ok != (c.want != "") {
			t.Errorf("%q from %s gives %q, %v", c.reply, c.from, got, ok)
		}
	}
}
