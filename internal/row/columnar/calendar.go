package columnar

import (
	"errors"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// In seconds since 1970.
const (
	gregorianStart = -141427 * secondsInDay // 1582-10-15
	year1900       = -25567 * secondsInDay
)

// ErrOldTimestamp spoils one row, and not the file.
var ErrOldTimestamp = errors.New("a timestamp before 1900 in Spark's legacy calendar depends on the writer's time zone: " +
	"load it through Spark, or write it in the rebase mode CORRECTED")

// calendar is how a file counts time. The zero calendar is Parquet's own: Gregorian for ever.
// Spark's legacy one is Julian before 1582-10-15, and differs in the zones' offsets before 1900.
type calendar struct {
	legacy bool
	inUTC  bool // the writer's zone
}

var namesOfUTC = []string{"UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00"}

// calendarOf follows Spark's DataSourceUtils.getRebaseSpec, which also compares versions as text.
func calendarOf(file *parquet.File, kind parquet.Kind) calendar {
	mark, since := "org.apache.spark.legacyDateTime", "3.0.0"
	if kind == parquet.Int96 {
		mark, since = "org.apache.spark.legacyINT96", "3.1.0"
	}
	version, bySpark := file.Lookup("org.apache.spark.version")
	_, marked := file.Lookup(mark)
	zone, _ := file.Lookup("org.apache.spark.timeZone")
	return calendar{legacy: bySpark && (marked || version < since), inUTC: slices.Contains(namesOfUTC, zone)}
}

// rebase gives the UTC time whose Gregorian date reads as the stored one does in this calendar.
func (c calendar) rebase(stored time.Time) time.Time {
	if !c.legacy || stored.Unix() >= gregorianStart {
		return stored
	}
	// Four Julian years always have 1,461 days, as Go's do from 2000 to 2004.
	const julianYear0, cycle = -719530 * secondsInDay, 1461 * secondsInDay
	cycles, rest := (stored.Unix()-julianYear0)/cycle, (stored.Unix()-julianYear0)%cycle
	t := time.Date(2000, 1, 1, 0, 0, int(rest), stored.Nanosecond(), time.UTC)
	return t.AddDate(int(cycles)*4-2000, 0, 0)
}

// doubt gives a test for the values of a type that cannot be rebased, or nil if all can.
func (c calendar) doubt(t parquet.Type) func(bits uint64, data []byte) bool {
	if !c.legacy || c.inUTC {
		return nil
	}
	if logical, ok := logicalType(t).(*format.TimestampType); ok && logical.IsAdjustedToUTC {
		moment := ticks(logical.Unit)
		return func(bits uint64, _ []byte) bool { return moment(bits).Unix() < year1900 }
	}
	if t.Kind() == parquet.Int96 {
		return func(_ uint64, data []byte) bool { return int96(data).Unix() < year1900 }
	}
	return nil
}
