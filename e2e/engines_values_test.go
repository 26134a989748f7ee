//go:build engines

package e2e

import (
	"path/filepath"
	"testing"
)

// typedRows writes two Parquet folders under dir: every type with its awkward values, and floats of every size.
const typedRows = `
import random, struct
from decimal import Decimal

texts = ["", None, 'tab\tlf\ncr\r"q" \\u001F \x00\x0b\x1f\x7f\u2028', "서울 😀", "!first", "null"]
blobs = [b"", None, bytes(range(256)), b"\xff\n\\", b"\xe2\x22", b"\xc3"]
times = ["2026-12-31 23:59:59Z", None, "1969-12-31 23:59:59.000001Z", "2026-03-08 10:30:00.120Z", "1901-01-01 00:00:10Z", "9999-12-31 00:00:00Z"]
rows = [
    (n, texts[n], blobs[n], times[n], [0, None, -(2**63), 2**63 - 1, 7, 8][n],
     [Decimal(0), None, Decimal("1e-10"), Decimal("-1234567890123456789012345678.0123456789"), Decimal("1.5"), Decimal(100)][n],
     [1.0, None, float("nan"), float("-inf"), -0.0, 1e7][n])
    for n in range(6)
]
flat = spark.createDataFrame(rows, "id int, text string, blob binary, time string, big long, dec decimal(38,10), real double")
flat.selectExpr(
    "id", "text", "blob", "big", "dec", "real", "cast(blob as string) broken", "id > 2 yes", "cast(id as decimal(5,0)) whole",
    "cast(time as timestamp) time", "cast(time as timestamp_ntz) local", "cast(time as date) day",
    "array(text, null, 'x') texts", "if(id = 1, null, array(blob)) blobs", "slice(array(0.1f, -2f), 1, id) vector",
    "map(coalesce(text, 'none'), blob, 'other', null) bytes", "map(id, dec, 100, 2) scores",
    "if(id = 0, null, named_struct('a \"b\"', text, 'at', cast(time as timestamp), 'in', array(struct(real, blob)))) record",
).withColumn("a, b.c", F.lit("x")).write.parquet(dir + "/typed")

random.seed(1)
floats = [sign * digits * 10.0**power for sign in (1, -1) for digits in (1, 2, 9.999999999999999) for power in range(-30, 30)]
floats += [2.0**power for power in range(-100, 100) if power != -12]  # a tie, which Go and Java break differently
floats += [random.random() * 10 ** random.randint(-8, 23) for _ in range(3000)]
doubles = floats + [struct.unpack("d", random.randbytes(8))[0] for _ in range(len(floats))]
spark.createDataFrame(zip(range(10**6), floats * 2, doubles), "id int, single float, double double").write.parquet(dir + "/floats")
`

// testValues compares a DataFrame with the Parquet that Spark writes for it.
func (s spark) testValues(t *testing.T) {
	dir := t.TempDir()
	s.do(t, typedRows, names{"dir": dir})
	for _, c := range []struct {
		name, folder string
		flags        map[string]string
	}{
		{"fields", "typed", map[string]string{"type": "hash", "key": "id", "vector": "vector"}},
		{"object", "typed", map[string]string{"key": "id", "value": "text,BLOB,dec,real,time,blobs,yes"}},
		{"array", "typed", map[string]string{"type": "list", "key": "yes", "value": "blobs"}},
		{"map", "typed", map[string]string{"type": "hash", "key-template": "{<id>}:<yes>", "value": "bytes"}},
		{"floats", "floats", map[string]string{"type": "hash", "key": "id"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			input := filepath.Join(dir, c.folder)
			got := s.do(t, `
frame = spark.read.parquet(input)
result = shardload.load(frame.coalesce(1).sortWithinPartitions("id"), redis=redis, **flags)`, names{"input": input, "flags": c.flags})
			args := []string{input}
			for flag, text := range c.flags {
				args = append(args, "--"+flag, text)
			}
			if want := s.target.wantAsLoader(t, args...); got != want {
				t.Errorf("the receipt is %+v, want %+v", got, want)
			}
		})
	}
}
