package encode

import (
	"crypto/sha1" //nolint:gosec // it is how Redis names a script
	"fmt"
	"math"
	"strconv"
	"strings"

	"shardload/internal/value"
)

// TrimStep is the most entries that one value drops in Trim mode.
const TrimStep = 2000

const scriptArguments = 4

// changeScript puts together the one script that a load needs, and gives its SHA-1 too.
// Only numbers and fixed words go into its text.
//
//	KEYS: key, record (if Once)    ARGV: TTL, record before, record after, "last" or "", elements...
//
// An error undoes nothing in Redis, so each part leaves the key as it was if it sets "failure".
func (o *Options) changeScript() (script, sum string) {
	parts := []string{"local key, failure = KEYS[1]"}
	if o.Once() {
		for _, trim := range o.trimCommands() {
			parts = append(parts, strings.ReplaceAll(luaMayTrim, "$TRIM", trim[0]))
		}
		record := luaRecord
		if o.Mode == Remove {
			// A full server lets a script go on once it has written, and never refuses this write.
			record = "redis.call('PEXPIRE', KEYS[2], '$KEEP')\n" + record
		}
		parts = append(parts, strings.ReplaceAll(record, "$KEEP", strconv.FormatInt(o.KeepRecords.Milliseconds(), 10)))
	}
	parts = append(parts, o.luaChange())
	if o.Once() {
		parts = append(parts, "if failure then putBack() end")
	}
	parts = append(parts, "if failure then return failure end")
	for _, trim := range o.trimCommands() {
		if o.Mode == Merge {
			parts = append(parts, fmt.Sprintf("if ARGV[4] ~= '' then redis.call('%s', key, '%s', '%s') end", trim[0], trim[1], trim[2]))
		}
	}
	script = strings.Join(append(parts, "if ARGV[1] ~= '0' then redis.call('PEXPIRE', key, ARGV[1]) end", "return 1"), "\n")
	return script, fmt.Sprintf("%x", sha1.Sum([]byte(script))) //nolint:gosec // as above
}

// luaMayTrim asks beforehand, since a rerun would find the change recorded and never trim.
const luaMayTrim = `if redis.acl_check_cmd and not redis.acl_check_cmd('$TRIM', key, 0, 0) then
  return redis.error_reply('NOPERM this user may not run $TRIM')
end`

// luaRecord writes the record first, so that a server that refuses it refuses all. It also writes
// when the work is done already, since WAIT confirms only a connection that wrote.
// It needs only SET, so that no ACL lets it record a change and then not take that back.
const luaRecord = `local before = redis.call('SET', KEYS[2], ARGV[3], 'PX', '$KEEP', 'GET') or ''
local function putBack()
  if before == '' then redis.call('SET', KEYS[2], '', 'PX', 1) else redis.call('SET', KEYS[2], before, 'KEEPTTL') end
end
if before ~= ARGV[2] then
  putBack()
  if before ~= '' and before:sub(1, 16) ~= ARGV[3]:sub(1, 16) then
    return redis.error_reply('REUSED this --load-id has already applied other rows to the key; each input needs an id of its own')
  end
  if before ~= '' and tonumber(before:sub(17)) >= tonumber(ARGV[3]:sub(17)) then return 0 end
  return redis.error_reply('` + CodeIncomplete + ` an earlier piece has not been applied')
end`

func (o *Options) luaChange() string {
	name, option := o.changeWords()
	switch {
	case o.Mode == Trim:
		return o.luaTrim()
	case name == "LREM":
		// The search starts at the end where the wanted occurrence lies.
		direction := "1"
		if o.PushHead != o.FromNewest {
			direction = "-1"
		}
		return "for i = 5, #ARGV do\n" + luaTry("'LREM', key, '"+direction+"', ARGV[i]") + "\nif failure then break end\nend"
	case o.Combine == value.Sum:
		return luaAccess[o.Type].Replace(luaSum)
	case o.Type != value.ZSet && o.Combine != value.Last:
		test := [...]string{value.First: "false", value.Min: "less(new, old)", value.Max: "less(old, new)"}[o.Combine]
		return strings.Replace(luaAccess[o.Type].Replace(luaChoose), "$BETTER", test, 1)
	case option != "":
		return luaTry("'" + name + "', key, '" + option + "', unpack(ARGV, 5)")
	}
	return luaTry("'" + name + "', key, unpack(ARGV, 5)")
}

func luaTry(call string) string {
	return "local reply = redis.pcall(" + call + ")\nif type(reply) == 'table' then failure = reply end"
}

// luaAccess fits luaSum and luaChoose to a type. The entry at hand starts at ARGV[i].
var luaAccess = [...]*strings.Replacer{
	value.String: strings.NewReplacer("$NEW", "ARGV[i]", "$GET", "'GET', key", "$SET", "'SET', key, v, 'KEEPTTL'", "$DEL", "'DEL', key",
		"$ADD", "integers and 'INCRBY' or 'INCRBYFLOAT', key, new", "$EXACT", luaExact, "$NAME", "'the stored value'"),
	value.Hash: strings.NewReplacer("$NEW", "ARGV[i + 1]", "$GET", "'HGET', key, ARGV[i]", "$SET", "'HSET', key, ARGV[i], v", "$DEL", "'HDEL', key, ARGV[i]",
		"$ADD", "integers and 'HINCRBY' or 'HINCRBYFLOAT', key, ARGV[i], new", "$EXACT", luaExact, "$NAME", luaName("field", "i")),
	value.ZSet: strings.NewReplacer("$NEW", "ARGV[i]", "$GET", "'ZSCORE', key, ARGV[i + 1]", "$SET", "'ZADD', key, v, ARGV[i + 1]", "$DEL", "'ZREM', key, ARGV[i + 1]",
		"$ADD", "'ZINCRBY', key, new, ARGV[i + 1]", "$EXACT", "false", "$NAME", luaName("member", "i + 1")),
}

// luaName names an argument in an error, in printable ASCII.
func luaName(kind, index string) string {
	return `'` + kind + ` "' .. ARGV[` + index + `]:sub(1, 80):gsub('[^ -~]', '?') .. '"'`
}

const luaExact = "not integers and (not old and new or decimalSum(old, new))"

// luaSum leaves integers to the server, since Lua's numbers lose them past 53 bits. It adds fractions
// itself while 15 digits hold them, since INCRBYFLOAT makes 1234.65999999999999992 of 1234.56 and 0.1.
const luaSum = `local function decimalSum(a, b)
  local p, q = a:match('^%-?%d+%.?(%d*)$'), b:match('^%-?%d+%.?(%d*)$')
  local places = p and q and math.max(#p, #q, 1)
  if not places or places > 20 or (math.abs(a) + math.abs(b)) * 10 ^ places >= 1e15 then return false end
  return (string.format('%.' .. places .. 'f', a + b):gsub('%.?0+$', ''))
end
local olds = {}
for i = 5, #ARGV, 2 do
  local old, new = redis.pcall($GET), $NEW
  if type(old) == 'table' then failure = old break end
  local integers = not new:find('.', 1, true) and not (old and old:find('[^-%d]'))
  local v = $EXACT
  local reply = v and redis.pcall($SET) or redis.pcall($ADD)
  if type(reply) == 'table' and reply.err then failure = redis.error_reply(reply.err .. ', in ' .. $NAME) break end
  olds[i] = old
end
for i, v in pairs(failure and olds or {}) do
  if v then redis.call($SET) else redis.call($DEL) end
end`

// luaChoose keeps the first, least or greatest. Integers that are equal as floats are compared as text.
const luaChoose = `local function less(a, b)
  local x, y = tonumber(a), tonumber(b)
  if x == y and (a .. b):find('^%d+$') then return #a < #b or #a == #b and a < b end
  if x == y and (a .. b):find('^%-%d+%-%d+$') then return #a > #b or #a == #b and a > b end
  return x < y
end
local changes = {}
for i = 5, #ARGV, 2 do
  local old, new = redis.pcall($GET), $NEW
  if type(old) == 'table' then failure = old break end
  local ok, better = pcall(function() return not old or $BETTER end)
  if not ok then failure = redis.error_reply('ERR ' .. $NAME .. ' is not a number') break end
  if better then changes[i] = new end
end
for i, v in pairs(failure and {} or changes) do redis.call($SET) end`

// luaTrim drops the lowest or oldest entries that are outside Bounds, but at most TrimStep.
func (o *Options) luaTrim() string {
	most := math.MaxUint32
	if o.Bounds.MaxLen > 0 {
		most = o.Bounds.MaxLen
	}
	lines := []string{fmt.Sprintf("local n = redis.call('%s', key) - %d", kinds[o.Type].length, most)}
	if o.Bounds.MinScore != nil {
		lines = append(lines, fmt.Sprintf("n = math.max(n, redis.call('ZCOUNT', key, '-inf', '%s'))", o.trimCommands()[0][2]))
	}
	drop := "'LTRIM', key, n, -1"
	if o.Type == value.ZSet {
		drop = "'ZREMRANGEBYRANK', key, 0, n - 1"
	} else if o.PushHead {
		drop = "'LTRIM', key, 0, -n - 1"
	}
	return strings.Join(append(lines, fmt.Sprintf("n = math.min(n, %d)", TrimStep), "if n > 0 then redis.call("+drop+") end"), "\n")
}
