package hadoop

import (
	"strings"
	"testing"
)

func TestRankNamesTheInput(t *testing.T) {
	for _, c := range []struct{ inputs, file, want string }{
		{`file:/snapshot,file:/delta/{d1\,d2}`, "file:/delta/d2/part-0", "00002"},
		{`file:/delta/{d1\,d2},file:/snapshot`, "file:/snapshot/part-0", "00002"},
		{`file:/a,file:/{b/{c\,d*}\,e}/f`, "file:/b/d7/f", "00002"},
		{`file:/a,file:/a\,b`, "file:/a,b/part-0", "00002"},
		{`file:/a\\*,file:/ab`, "file:/ab", "00002"},
		{`file:/a\\*,file:/ab`, "file:/a*", "00001"},
		{`file:/d[!0-4],file:/d[^5-9]`, "file:/d3/x", "00002"},
		{`file:/*.tsv,file:/?/é (50%)+.tsv`, "file:/é/é (50%)+.tsv", "00002"},
		{`hdfs:/x,hdfs:/y`, "hdfs://nn:8020/y/part-0", "00002"},
		{`hdfs://a/x,hdfs://b/x`, "hdfs://b/x/part-0", "00002"},
		{`file:/x,s3a://bucket/`, "s3a://bucket/x/part-0", "00002"},
		{`viewfs://c/x`, "hdfs://nn/mounted/part-0", "00001"},
		{`viewfs://c/x,viewfs://c/y`, "hdfs://nn/mounted/part-0", ""},
		{`file:/x,file:/x/fixes`, "file:/x/fixes/part-0", ""},
	} {
		t.Setenv("mapreduce_input_fileinputformat_inputdir", c.inputs)
		t.Setenv("mapreduce_map_input_file", c.file)
		t.Setenv("mapreduce_map_input_start", "0")
		if got, _, _ := strings.Cut(Task{}.Rank(), " "); got != c.want {
			t.Errorf("%s among %s is of input %q, want %q", c.file, c.inputs, got, c.want)
		}
	}
}
