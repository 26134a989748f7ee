package row

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardload/internal/value"
)

// load gives each key as "key=element|element", with "+ttl" if it has one.
func load(t testing.TB, opts Options, sources ...Source) ([]string, Totals, error) {
	t.Helper()
	var values []value.Value
	totals, err := Read(t.Context(), sources, opts, func(b *value.Batch) error {
		for i := range b.Len() {
			v := b.At(i)
			if n := len(values); n == 0 || string(values[n-1].Key) != string(v.Key) {
				values = append(values, value.Value{Key: []byte(string(v.Key))})
			}
			values[len(values)-1].Join(v)
		}
		return nil
	})
	var keys []string
	for _, v := range values {
		key := string(v.Key) + "=" + strings.Join(elements(v.Body), "|")
		if v.TTL != 0 {
			key += fmt.Sprint("+", v.TTL)
		}
		keys = append(keys, key)
	}
	return keys, totals, err
}

func elements(body []byte) (all []string) {
	for len(body) > 0 {
		var element []byte
		element, body = value.NextElement(body)
		all = append(all, string(element))
	}
	return all
}

func cols(list string) []string { return strings.Split(list, ",") }

func TestQuotedCSV(t *testing.T) {
	got, _, err := load(t, Options{Type: value.Hash, Key: cols("id")}, Stream("a.csv", strings.NewReader("id,a,b\r\n1,\"x\n\"\"y\",\n2,,\"\"")))
	if diff := cmp.Diff([]string{"1=a|x\n\"y", "2=b|"}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
