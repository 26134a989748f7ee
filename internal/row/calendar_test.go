package row

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"shardload/internal/row/columnar"
)

// Each row's id is the literal from which Spark made its other columns.
func TestSparkCalendars(t *testing.T) {
	const rows, before1900 = 8, 6
	for _, path := range glob(t, "testdata/spark/calendars/*.parquet", 5) {
		for column, form := range map[string]string{"day": "%.10s", "wall": "%sZ", "at": "%sZ", "ats": `["%sZ"]`} {
			var bad int64
			if strings.Contains(path, "zoned-") && strings.HasPrefix(column, "at") {
				bad = before1900
			}
			got, totals := hashes(t, Options{Value: cols("id," + column), MaxBadRows: bad}, open(t, path))
			if totals != (Totals{Rows: rows, Rejected: bad}) {
				t.Errorf("%s, %s: totals are %+v", path, column, totals)
			}
			for id, fields := range got {
				if want := fmt.Sprintf(form, id); fields[column] != want {
					t.Errorf("%s, %s: got %s, want %s", path, column, fields[column], want)
				}
			}
		}
	}
}

func TestCalendarBySparkVersion(t *testing.T) {
	type record struct {
		ID  string           `parquet:"id"`
		Day int32            `parquet:"day,date"`
		At  deprecated.Int96 `parquet:"at"`
	}
	records := []record{{"k", -719164, deprecated.Int96{2: 1721424}}} // the Julian 0001-01-01
	for version, want := range map[string]struct {
		day string
		at  error
	}{
		"2.4.8": {"k=0001-01-01", columnar.ErrOldTimestamp},
		"3.0.3": {"k=0000-12-30", columnar.ErrOldTimestamp},
		"3.1.1": {"k=0000-12-30", nil},
	} {
		var file bytes.Buffer
		if err := parquet.Write(&file, records, parquet.KeyValueMetadata("org.apache.spark.version", version)); err != nil {
			t.Fatal(err)
		}
		sources := open(t, writeFile(t, filepath.Join(t.TempDir(), "a.parquet"), file.Bytes()))
		if got, _, err := load(t, Options{Key: cols("id"), Value: cols("day")}, sources...); !cmp.Equal(got, []string{want.day}) {
			t.Errorf("Spark %s: got %q, %v; want %s", version, got, err, want.day)
		}
		if _, _, err := load(t, Options{Key: cols("id"), Value: cols("at")}, sources...); !errors.Is(err, want.at) {
			t.Errorf("Spark %s: got %v, want %v", version, err, want.at)
		}
	}
}
