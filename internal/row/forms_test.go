package row

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"shardload/internal/fault"
	"shardload/internal/value"
)

type form struct {
	name, input string
	opts        Options
	want        string
}

var (
	byID    = Options{Type: value.Hash, Key: cols("id")}
	withTTL = Options{Key: cols("id"), Value: cols("v"), TTLColumn: "t"}
	zset    = Options{Type: value.ZSet}
	spark   = "part-00000-c834536c-c000"
)

// want is the keys, with a space between them.
var goodForms = []form{
	{"a", "k\tv\tw\r\n\n\r\n\t\nl\t\n007\t\"1e3\"", Options{}, "k=v\tw l= 007=\"1e3\""},
	{"a", "\ufeffk\tf\tv\tw\nk\t\t\xff\n", Options{Type: value.Hash}, "k=f|v\tw||\xff"},
	{"a", "\xff\xfek\x00\t\x00\xe9\x00\r\x00\n\x00", Options{}, "k=é"},
	{"a", "k\t 1.5\ta\nk\t-inf\tb\nk\t1970-01-01T01:00:01.5+01:00\tc\nk\t1970-01-02\td\n", zset, "k=a|1.5|b|-inf|c|1500|d|86400000"},
	{"a", "k\t1970-01-01T01:00:01+0100\ta\nk\t1970-01-01 00:00:02.5 UTC\tb\n", zset, "k=a|1000|b|2500"},
	{"a", "k v w\n", Options{Delimiter: "space", Prefix: "p:"}, "p:k=v w"},
	{"a", "key\tvalue\nk\tv\tw\nkey\tvalue\n", Options{Header: true}, "k=v\tw"},
	{"a", "k\tv\t1.5\nl\tw\t\n", Options{TTLColumn: "3"}, "k=v+1500 l=w"},
	{"a", "v\tk\n", Options{Key: cols("2")}, "k=v"},
	{"a", "1\t2\t3\t4\n", Options{KeyTemplate: "u:{<2>}:<1>!", Value: cols("3"), Prefix: "p"}, "pu:{2}:1!=3"},
	{"a", "k\t00ff\n", Options{Encoding: "hex"}, "k=\x00\xff"},
	{"a", "k\tf\tAP8=\n", Options{Type: value.Hash, Encoding: "base64"}, "k=f|\x00\xff"},
	{"a", "k\n\nl\n", Options{Remove: true}, "k= l="},
	{"a", "k\tm\n", Options{Type: value.ZSet, Remove: true}, "k=m"},
	{"a", "k\tf\n", Options{Type: value.Hash, Remove: true}, "k=f"},
	{"a", "", Options{}, ""},
	{"a", "\r\t\n", Options{}, "\r="},
	{"a", "1\tx\nID\tv\n2\ty\n", Options{Split: true, Header: true, Columns: cols("id,v"), Key: cols("id")}, "1=x 2=y"},
	{"a", "old\tnames\n1\tx\n", Options{Header: true, Columns: cols("id,v"), Key: cols("id")}, "1=x"},
	{"a", "\"id\"\t\"v\"\n\"1\"\t\"x\"\n", byID, "1=v|x"},
	{"a", "id,v\n1,\"x,y\"\n", byID, "1=v|x,y"},
	{"a.csv", "id,a,b\r\n1,\"x\r\n\"\"y\",\r\n,,\r\n2,5\" pipe,\"\"\n3,,", byID, "1=a|x\r\n\"y 2=a|5\" pipe|b|"},
	{"a.CSV", "Report, \"May\n\nsep=;\n ID ;v;\n1;0,5;\n\ufeff ID ;v;\n", byID, "1=v|0,5"},
	{"a.csv", "ID\n\nid|v\n1|x\n", byID, "1=v|x"},
	{"a.csv", "id, \"a\", b\n1, \" x,\ny\", \n", byID, "1=a| x,\ny"},
	{"a.csv", "id,a\n1, x \n", byID, "1=a| x "},
	{"a.csv", "id,ID\n1,2\n", byID, "1=ID|2"},
	{"a.csv", "id,v\n", byID, ""},
	{"a.csv", "id,a,b,c\n1,\"\"\"\n\",007,\n", Options{Key: cols("id"), Value: cols("a,b,c")}, `1={"a":"\"\n","b":"007"}`},
	{"a.csv", "id,a,b\n1,x,y\n", Options{Type: value.Hash, Key: cols("id"), Value: cols("b")}, "1=b|y"},
	{"a.csv", "id,e,v\n1,\"[1, -2]\",78\n", Options{Type: value.Hash, Key: cols("id"), Vector: "e", Encoding: "hex"}, "1=e|\x00\x00\x80\x3f\x00\x00\x00\xc0|v|x"},
	{spark + ".csv", `k,"a\"b\\"` + "\n" + `l,a\b` + "\n", Options{}, `k=a"b\ l=a\b`},
	{"000000_0", "k\x01a\tb\nl\x01\\N\nm\x01\n", Options{}, "k=a\tb m="},
	{"000000_0", "k\ta\nl\t\\N\n", Options{}, "k=a"},
	{spark, "k\x01a\x02\\N\x02b\n", Options{Type: value.List}, "k=a|b"},
	{spark, "k\x01a\x031\x02b\x032\n", Options{Type: value.List}, "k=a\x031|b\x032"},
	{spark, "k\x01a\x031\x02b\x032\n", Options{Type: value.ZSet, Value: cols("2")}, "k=a|1|b|2"},
	{spark, "k\x01a\x031\x02b\x032\n", Options{Type: value.Hash, Columns: cols("id,m"), Key: cols("id"), Value: cols("m")}, "k=a|1|b|2"},
	{spark, "k\x01a\x031\nl\x01\n", Options{Type: value.Hash, Columns: cols("id,m"), Key: cols("id"), Value: cols("m")}, "k=a|1"},
	{spark, "k\x01\n", Options{Type: value.Hash, Columns: cols("id,m"), Key: cols("id")}, "k=m|"},
	{spark, "Obj\x01a\x02b\n", Options{Type: value.List}, "Obj=a|b"},
	{spark, "ORC\x01a\x02b\n", Options{Type: value.List}, "ORC=a|b"},
	{"a", "ORCL\t1\r\nORC\t2\r\n", Options{}, "ORCL=1 ORC=2"},
	{"a", "ORC\na\n", Options{Remove: true}, "ORC= a="},
	{"a.jsonl", `{"n":1e3,"id":12345678901234567890,"z":null,"s":"\u00e9\ud83d\ude00\/","o":{"a": [1]}}` + "\r\n \n", byID, `12345678901234567890=n|1e3|s|é😀/|o|{"a": [1]}`},
	{"a.json", `{"ID":1,"a":true}` + "\n" + `{"Id":"x","id":2}` + "\n" + `{"id":3,"Id":"y"}` + "\n" + `{"id":4,"b":NaN}`, byID, "1=a|true 2=Id|x 3=Id|y 4=b|NaN"},
	{"a.ndjson", `{"id":1,"v":["a\n",2,null,{"b":1}]}`, Options{Type: value.Set, Key: cols("id"), Value: cols("v")}, "1=a\n|2|{\"b\":1}"},
	{"a.jsonl", `{"id":1,"v":{"a":1,"b":"2","c":null}}`, Options{Type: value.ZSet, Key: cols("id"), Value: cols("v")}, "1=a|1|b|2"},
	{"a.jsonl", `{"id":1,"v":{"a":1}}`, Options{Type: value.Hash, Key: cols("id"), Value: cols("v"), Remove: true}, "1=a"},
	{"a.jsonl", `{"id":1,"v":["a","b"],"s":3}`, Options{Type: value.ZSet, Key: cols("id"), Value: cols("v"), Score: "s"}, "1=a|3|b|3"},
	{"a.jsonl", `{"id":1,"a":2,"b":"x","t":60}`, Options{Key: cols("id"), Value: cols("a,b"), TTLColumn: "t"}, `1={"a":2,"b":"x"}+60000`},
	{"a.jsonl", `{"v":"x","id":1,"other":2}`, Options{Columns: cols("id,v")}, "1=x"},
	{"a.jsonl", `{"id":1,"v":2}` + strings.Repeat("\n", 9000) + `{"id":3,"v":4,"T":null}`, withTTL, "1=2 3=4"},
	{"a.jsonl", `{"id":1,"v":2}`, Options{Columns: cols("id,v,t"), TTLColumn: "t"}, "1=2"},
	{"a.jsonl", `{"id":1}`, Options{Key: cols("id"), Value: cols("v"), TTLColumn: "t", Remove: true}, "1="},
	{"a.jsonl", `{"id":1}` + "\n", Options{Format: JSONL, Key: cols("id"), Value: cols("v"), Split: true, OnAbsent: func(Absent) {}}, ""},
	{"a.jsonl", "\n", withTTL, ""},
}

const skips = " (--max-bad-rows skips such rows)"

// want is the exit status and the message.
var badForms = []form{
	{"a", `{"id":1}`, byID, `3 a: found no header with the columns "id"; the first row is "{\"id\":1}" (JSON needs --format jsonl)`},
	{"a.xlsx", "PK\x03\x04\t\x00", Options{}, "3 a.xlsx: this is a zip archive or an Excel workbook: unzip it, or save the sheet as CSV"},
	{"part-r-00000", "SEQ\x06\x19\t", Options{}, "3 part-r-00000: this is a Hadoop SequenceFile: pipe it through hdfs dfs -text"},
	// As Spark's ORC starts with no codec, with zlib, and with no rows.
	{"a", "ORC\n\x07\x12\x05\x08\xe8\x07P\x00\n\x1b\n\x03", Options{MaxBadRows: 9}, "3 a: this is an ORC file: " + throughSpark},
	{"a", "ORC\x13\x00\x00\n\x07\x12\x05\x08\xe8\x07P\x00<", Options{}, "3 a: this is an ORC file: " + throughSpark},
	{"a", "ORC\x08\x03\x10\x03\"\x0c\x08\x0c\x12\x02\x01\x02\x1a", Options{}, "3 a: this is an ORC file: " + throughSpark},
	{"000000_0", "Obj\x01\x04\x16avro.schema\x10\"string\"", Options{}, "3 000000_0: this is an Avro file: " + throughSpark},
	{"a.jsonl", `{"id":1,"v":2}` + "\n" + `{"id":3,"v":4,"ttl":5}`, withTTL,
		`3 no row has a member "t"; the first rows have "id", "ttl", "v" (if it is meant to be absent, list the members in use with --columns)`},
	{"a", "k,v\n", Options{}, `3 a:1: row "k,v" has 1 column, wanted 2: if commas separate the columns, give --format csv` + skips},
	{"a", "\nk v\n", Options{}, `3 a:2: row "k v" has 1 column, wanted 2: if spaces separate the columns, give --delimiter space` + skips},
	{"a", `{"a":1,"b":2}`, Options{}, `3 a:1: row "{\"a\":1,\"b\":2}" has 1 column, wanted 2: it looks like JSON, which needs --format jsonl` + skips},
	{"a", "k\tv\rl\tw\r", Options{}, "3 a:1: " + errOnlyCR.Error()},
	{"a", "k\tv\nl\tw", Options{WholeLines: true}, "3 a:2: the input stops in the middle of this row, so it was cut off"},
	{"a", "k\tv\n", Options{Remove: true}, `3 a:1: row "k\tv" has 2 columns, wanted 1: pick columns with --key and --value` + skips},
	{"a", "k\tn/a\tm\n", zset, `3 a:1: score "n/a" in column 2 is not a number` + skips},
	{"a", "k\t0,5\tm\n", zset, `3 a:1: score "0,5" in column 2 is not a number` + numberHint([]byte(",")) + skips},
	{"a", "k\tv\t0\n", Options{TTLColumn: "3"}, `3 a:1: TTL "0" in column 3 is not a number of seconds above 0 and within 100 years` + skips},
	{"a", "k\tzz\n", Options{Encoding: "hex"}, `3 a:1: value "zz" is not hex` + skips},
	{"a", "k\t[1e99]\n", Options{Vector: "2"}, `3 a:1: vector "[1e99]" in column 2: ` + errNotVector.Error() + skips},
	{"a", "PAR1\x15", Options{}, "2 a: Parquet is read from its end, so it must be a plain file, not a pipe or an archive"},
	{"a.gz", "k\tv\nl\tw\nm\tx\n", Options{}, "3 a.gz: not valid gzip data: gzip: invalid header"},
	{"a.csv", "id,v\n1,a,b\n", byID, `3 a.csv:2: row "1,a,b" has 3 columns, wanted 2: does a cell hold an unquoted ","?` + skips},
	{"a.csv", "id,v\n1,\n", byID, "3 none of the 1 rows has a value to store: check the column flags"},
	{"a.csv", "k,\"a\nl,b\n", Options{MaxBadRows: 9}, "3 a.csv:1: a quote opens in this row and never closes"},
	{"a.csv", `k,"a\"b"`, Options{}, `3 a.csv:1: a quote is escaped as \", where "" was wanted: use --format spark-csv` + skips},
	{spark + ".csv", `k,"a""b"`, Options{}, "3 " + spark + `.csv:1: a quote is escaped as "", where \" was wanted: use --format csv` + skips},
	{"a", "Report\nkey\tvalue\nk\tv\n", Options{Header: true}, `3 a:1: the header "Report" names only one column: if it is a title, give --key by name, and the header will be found`},
	{"a.gz", "", Options{}, "3 a.gz: has no bytes at all, so it was cut short: even with no rows such a file has some"},
	{"a", "k\t[1]\tv\n", Options{Vector: "2", Value: cols("3")}, "2 a: --vector names a column that --value leaves out"},
	{"a.csv", "uid,v\n1,x\n", byID, `3 a.csv: found no header with the columns "id"; the first row is "uid,v" (--columns names the columns of a file that has no header)`},
	{"a.csv", ",id\n0,x\n", byID, `3 a.csv:2: column 1 holds "0" but has no name in the header: pick the fields with --value` + skips},
	{"a.csv", "id,v,v\n", byID, `2 a.csv: two columns would be stored as "v": rename them with --header --columns`},
	{"a.csv", "id,a,b\n", Options{Key: cols("id")}, `2 a.csv: say what to store with --value: the columns are "id", "a", "b"`},
	{"a.jsonl", `{"id":1,"a":“}`, byID, `3 a.jsonl:1: row "{\"id\":1,\"a\":\u201c}": JSON has "\u201c" at byte 13, wanted a value` + skips},
	{"a.jsonl", `{"id":1,"a":2}{"id":2}`, byID, `3 a.jsonl:1: row "{\"id\":1,\"a\":2}{\"id\":2}": JSON has "{" at byte 15, wanted nothing more` + skips},
	{"a.jsonl", "[\n", byID, `3 a.jsonl:1: row "[": ` + errNotObject.Error() + skips},
	{"a.jsonl", `{"a":1}`, byID, `3 a.jsonl:1: row "{\"a\":1}": the key in column "id" is null or empty` + skips},
	{"a.jsonl", "{}", Options{}, "2 a.jsonl: JSON members have no positions: name them, as in --key id --value name"},
	{"a", "", Options{Key: cols("0")}, `2 column "0" is neither a name nor a number from 1 to 65536`},
	{"a", "", Options{KeyTemplate: "u:{id}"}, `2 --key-template "u:{id}": wanted each column between < and >, as in user:<id>`},
	{"a", "", Options{Score: "2"}, "2 --score needs --type zset, but the type is string"},
	{"a", "", Options{Split: true, Key: cols("id")}, "2 only a file's first split has its header: list the header's names with --columns, or give --format jsonl if the rows are JSON"},
}

func TestForms(t *testing.T) {
	for _, f := range append(goodForms, badForms...) {
		for _, r := range []io.Reader{strings.NewReader(f.input), iotest.OneByteReader(strings.NewReader(f.input))} {
			keys, _, err := load(t, f.opts, Stream(f.name, r))
			got := strings.Join(keys, " ")
			if err != nil {
				got = fmt.Sprint(fault.Status(err), " ", err)
			}
			if got != f.want {
				t.Errorf("%s holding %q\n got %q\nwant %q", f.name, f.input, got, f.want)
			}
		}
	}
}

// A header turns the short cut off, and must change nothing else.
func FuzzShortCut(f *testing.F) {
	for _, form := range append(goodForms, badForms...) {
		for kind := range uint8(5) {
			f.Add(kind, form.input)
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, input string) {
		opts := Options{Type: value.Type(kind % 5), Prefix: "p", MaxBadRows: 1 << 20}
		header := "never\tseen\n"
		if opts.Type.Paired() {
			header = "is\t" + header
		}
		short, totals, err := load(t, opts, text("a", "\n"+input))
		opts.Header = true
		long, longTotals, longErr := load(t, opts, text("a", header+input))
		if !strings.Contains(input, "seen") && fmt.Sprint(short, totals, err) != fmt.Sprint(long, longTotals, longErr) {
			t.Errorf("short cut: %q %+v %v\ngeneral: %q %+v %v", short, totals, err, long, longTotals, longErr)
		}
	})
}

// How the bytes arrive must not matter, so the cutter and the parsers have to agree.
func FuzzRead(f *testing.F) {
	forms := append(goodForms, badForms...)
	for i, form := range forms {
		f.Add(uint8(i), form.input)
	}
	f.Fuzz(func(t *testing.T, which uint8, input string) {
		form := forms[int(which)%len(forms)]
		form.opts.MaxBadRows = 1 << 20
		whole, totals, err := load(t, form.opts, text(form.name, input))
		dripped, drippedTotals, drippedErr := load(t, form.opts, Stream(form.name, iotest.OneByteReader(strings.NewReader(input))))
		if (err == nil) != (drippedErr == nil) || err == nil && fmt.Sprint(whole, totals) != fmt.Sprint(dripped, drippedTotals) {
			t.Errorf("whole: %q %+v %v\ndripped: %q %+v %v", whole, totals, err, dripped, drippedTotals, drippedErr)
		}
	})
}
