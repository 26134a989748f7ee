package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"shardload/internal/resp"
)

// claimedVersion is a Redis that has RESP3 and every command served here, and invites no newer ones.
const claimedVersion = "7.0.0"

// localArities are the commands that need no server.
var localArities = map[string]int{
	"HELLO": -1, "AUTH": -2, "PING": -1, "ECHO": 2, "SELECT": 2, "CLIENT": -2, "INFO": -1, "READONLY": 1, "QUIT": -1,
	"MULTI": 1, "EXEC": 1, "DISCARD": 1,
}

// A transaction is what follows MULTI, which is how redis-py sends a pipeline.
type transaction struct {
	requests []byte
	count    int
	spoiled  bool
}

// answerHere handles every request but a read that can be sent now.
func (s *session) answerHere(args [][]byte, request []byte) {
	name := strings.ToUpper(shortName(args[0]))
	objection := s.objection(name, args)
	if t := s.multi; t != nil && (objection != "" || !slices.Contains([]string{"EXEC", "DISCARD", "MULTI", "QUIT"}, name)) {
		if objection == "" && len(t.requests)+len(request) > s.server.opts.MaxRequest {
			objection = "ERR " + errTooLong.Error()
		}
		if objection == "" {
			t.requests, t.count = append(t.requests, request...), t.count+1
			s.say("+QUEUED\r\n")
			return
		}
		t.spoiled = true
	}
	if objection != "" {
		s.refuse(objection)
		return
	}
	switch name {
	case "HELLO":
		s.hello(args[1:])
	case "AUTH":
		s.auth(args[1:])
	case "CLIENT":
		s.client(args[1:])
	case "MULTI", "EXEC", "DISCARD":
		s.transact(name)
	case "PING", "ECHO":
		if len(args) == 1 {
			s.say("+PONG\r\n")
		} else {
			s.out = resp.AppendBulk(s.out, args[1])
		}
	case "INFO":
		s.info()
	default:
		s.quit = name == "QUIT"
		s.say("+OK\r\n")
	}
}

func (s *session) say(reply string) { s.out = append(s.out, reply...) }

// objection is the error for a request that cannot be carried out, or "".
func (s *session) objection(name string, args [][]byte) string {
	arity, known := localArities[name]
	if i := findRead(args[0]); i >= 0 {
		arity, known = reads[i].arity, true
	}
	switch {
	case !s.admitted && name != "AUTH" && name != "HELLO" && name != "QUIT":
		return "NOAUTH Authentication required."
	case slices.Contains(writes, name):
		return "READONLY You can't write against a read only replica."
	case !known:
		return fmt.Sprintf("ERR unknown command '%s': this endpoint only reads the keys of a dataset", shortName(args[0]))
	case !fits(arity, len(args)), name == "PING" && len(args) > 2:
		return fmt.Sprintf("ERR wrong number of arguments for '%s' command", strings.ToLower(name))
	case name == "SELECT" && string(args[1]) != "0":
		return "ERR DB index is out of range"
	}
	return ""
}

func (s *session) transact(name string) {
	t := s.multi
	switch {
	case name == "MULTI" && t != nil:
		s.refuse("ERR MULTI calls can not be nested")
		return
	case name == "MULTI":
		s.multi = new(transaction)
		s.say("+OK\r\n")
		return
	}
	switch s.multi = nil; {
	case t == nil:
		s.refuse("ERR " + name + " without MULTI")
	case name == "DISCARD":
		s.say("+OK\r\n")
	case t.spoiled:
		s.refuse("EXECABORT Transaction discarded because of previous errors.")
	default:
		s.out = resp.AppendArray(s.out, t.count)
		s.take(t.requests, true)
	}
}

func (s *session) auth(args [][]byte) {
	switch {
	case len(args) > 2:
		s.refuse("ERR syntax error")
	case len(args) == 1 && s.server.opts.Password == "":
		s.refuse("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	case len(args) == 1 && s.logIn([]byte("default"), args[0]), len(args) == 2 && s.logIn(args[0], args[1]):
		s.say("+OK\r\n")
	}
}

// logIn sends the refusal, if it fails.
func (s *session) logIn(user, password []byte) bool {
	wanted := s.server.opts.Password
	given, right := sha256.Sum256(password), sha256.Sum256([]byte(wanted))
	if string(user) != "default" || wanted != "" && subtle.ConstantTimeCompare(given[:], right[:]) == 0 {
		s.refuse("WRONGPASS invalid username-password pair or user is disabled.")
		return false
	}
	if s.admitted = true; s.login != nil {
		s.login.Stop()
	}
	return true
}

// hello takes [2|3 [AUTH user password] [SETNAME name]].
func (s *session) hello(args [][]byte) {
	resp3, name := s.resp3, s.name
	if len(args) > 0 {
		if resp3 = string(args[0]) == "3"; !resp3 && string(args[0]) != "2" {
			s.refuse("NOPROTO unsupported protocol version")
			return
		}
		args = args[1:]
	}
	for len(args) > 0 {
		switch {
		case is(args[0], "AUTH") && len(args) >= 3:
			if !s.logIn(args[1], args[2]) {
				return
			}
			args = args[3:]
		case is(args[0], "SETNAME") && len(args) >= 2:
			name, args = string(args[1]), args[2:]
		default:
			s.refuse("ERR Syntax error in HELLO option")
			return
		}
	}
	if !s.admitted {
		s.refuse("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> " +
			"option can be used to authenticate the client and select the RESP protocol version at the same time")
		return
	}
	protocol := 2
	if s.resp3, s.name = resp3, name; resp3 {
		protocol = 3
	}
	s.pass(fmt.Appendf(nil, "*14\r\n$6\r\nserver\r\n$5\r\nredis\r\n$7\r\nversion\r\n%s$5\r\nproto\r\n:%d\r\n$2\r\nid\r\n:%d\r\n"+
		"$4\r\nmode\r\n$10\r\nstandalone\r\n$4\r\nrole\r\n$6\r\nmaster\r\n$7\r\nmodules\r\n*0\r\n",
		resp.AppendBulk(nil, claimedVersion), protocol, s.id), dictionary, nil)
}

func (s *session) client(args [][]byte) {
	switch {
	case is(args[0], "SETINFO") && len(args) == 3:
		s.say("+OK\r\n")
	case is(args[0], "SETNAME") && len(args) == 2:
		s.name = string(args[1])
		s.say("+OK\r\n")
	case is(args[0], "GETNAME") && s.name == "":
		s.pass([]byte("$-1\r\n"), plain, nil)
	case is(args[0], "GETNAME"):
		s.out = resp.AppendBulk(s.out, s.name)
	case is(args[0], "ID"):
		s.say(":" + strconv.FormatInt(s.id, 10) + "\r\n")
	default:
		s.refuse(fmt.Sprintf("ERR unknown subcommand '%s'", shortName(args[0])))
	}
}

// info has the fields that clients look at before they use a server, and the version being served.
func (s *session) info() {
	v := s.server.relay.Version()
	text := "# Server\r\nredis_version:" + claimedVersion + "\r\nredis_mode:standalone\r\n\r\n# Persistence\r\nloading:0\r\n\r\n" +
		"# Replication\r\nrole:master\r\n\r\n# Shardload\r\ndataset:" + v.Dataset + "\r\ndataset_version:" + v.Label + "\r\n"
	if s.resp3 {
		s.out = append(resp.AppendHeader(s.out, '=', len("txt:"+text)), "txt:"+text+"\r\n"...)
	} else {
		s.out = resp.AppendBulk(s.out, text)
	}
}
