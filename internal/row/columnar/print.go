package columnar

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"shardload/internal/row/cell"
)

const (
	secondsInDay    = 24 * 3600
	julianDayOf1970 = 2440588
	maxScale        = 1000
)

// printer spells the values of one type. With no text function, their bytes stand as they are.
type printer struct {
	kind cell.Kind
	text func(out []byte, bits uint64, data []byte) []byte
}

func logicalType(t parquet.Type) format.LogicalTypeValue {
	if annotation := t.LogicalType(); annotation != nil {
		return annotation.Value
	}
	return nil
}

func printerOf(t parquet.Type, isHalf bool, c calendar) (printer, error) {
	if isHalf {
		return printer{cell.Literal, appendHalf}, nil
	}
	switch logical := logicalType(t).(type) {
	case nil:
		if t.Kind() == parquet.Int96 {
			return printer{cell.Text, func(out []byte, _ uint64, data []byte) []byte {
				return c.rebase(int96(data)).AppendFormat(out, time.RFC3339Nano)
			}}, nil
		}
		return physicalPrinters[t.Kind()], nil
	case *format.StringType, *format.EnumType, *format.JsonType:
		return printer{kind: cell.Text}, nil
	case *format.NullType:
		return printer{kind: cell.Null}, nil
	case *format.BsonType, *format.GeometryType, *format.GeographyType:
		return printer{kind: cell.Binary}, nil
	case *format.UUIDType:
		return printer{cell.Text, appendUUID}, nil
	case *format.IntType:
		if logical.IsSigned {
			return physicalPrinters[t.Kind()], nil
		}
		return unsignedPrinter(math.MaxUint64 >> (64 - logical.BitWidth)), nil
	case *format.DecimalType:
		if logical.Scale >= 0 && logical.Scale <= maxScale {
			return decimalPrinter(t.Kind(), int(logical.Scale)), nil
		}
	case *format.DateType:
		return printer{cell.Text, func(out []byte, days uint64, _ []byte) []byte {
			return c.rebase(time.Unix(int64(int32(days))*secondsInDay, 0).UTC()).AppendFormat(out, time.DateOnly)
		}}, nil
	case *format.TimeType:
		return timePrinter(logical.Unit, "15:04:05.999999999", calendar{}), nil
	case *format.TimestampType:
		c.legacy = c.legacy && logical.IsAdjustedToUTC // Spark never rebases TIMESTAMP_NTZ
		return timePrinter(logical.Unit, time.RFC3339Nano, c), nil
	}
	return printer{}, fmt.Errorf("the type %s cannot be stored: leave it out with --value", t)
}

var physicalPrinters = map[parquet.Kind]printer{
	parquet.ByteArray:         {kind: cell.Binary},
	parquet.FixedLenByteArray: {kind: cell.Binary},
	parquet.Boolean: {cell.Literal, func(out []byte, bits uint64, _ []byte) []byte {
		return strconv.AppendBool(out, bits != 0)
	}},
	parquet.Int32: {cell.Literal, func(out []byte, bits uint64, _ []byte) []byte {
		return strconv.AppendInt(out, int64(int32(bits)), 10)
	}},
	parquet.Int64: {cell.Literal, func(out []byte, bits uint64, _ []byte) []byte {
		return strconv.AppendInt(out, int64(bits), 10)
	}},
	parquet.Float: {cell.Literal, func(out []byte, bits uint64, _ []byte) []byte {
		return appendFloat(out, float64(math.Float32frombits(uint32(bits))), 32)
	}},
	parquet.Double: {cell.Literal, func(out []byte, bits uint64, _ []byte) []byte {
		if short, ok := appendShortDouble(out, math.Float64frombits(bits)); ok {
			return short
		}
		return appendFloat(out, math.Float64frombits(bits), 64)
	}},
}

func unsignedPrinter(mask uint64) printer {
	return printer{cell.Literal, func(out []byte, bits uint64, _ []byte) []byte {
		return strconv.AppendUint(out, bits&mask, 10)
	}}
}

// appendFloat gives the fewest digits that read back the same, with an exponent where JavaScript uses one.
func appendFloat(out []byte, number float64, width int) []byte {
	switch size := math.Abs(number); {
	case math.IsInf(number, 1):
		return append(out, "Infinity"...)
	case math.IsInf(number, -1):
		return append(out, "-Infinity"...)
	case size == 0, width == 32 && float32(size) >= 1e-6 && float32(size) < 1e21, width == 64 && size >= 1e-6 && size < 1e21:
		return strconv.AppendFloat(out, number, 'f', -1, width)
	}
	out = strconv.AppendFloat(out, number, 'e', -1, width)
	if n := len(out); out[n-2] == '0' && out[n-3] == '-' { // 1e-07 is 1e-7
		out = append(out[:n-2], out[n-1])
	}
	return out
}

// appendHalf prints a FLOAT16: sign (1) | exponent (5) | fraction (10).
func appendHalf(out []byte, _ uint64, data []byte) []byte {
	bits := binary.LittleEndian.Uint16(data)
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	number := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		number = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		number = math.Inf(1)
	case exponent == 31:
		number = math.NaN()
	}
	return appendFloat(out, math.Copysign(number, float64(int16(bits))), 32)
}

func decimalPrinter(kind parquet.Kind, scale int) printer {
	return printer{cell.Literal, func(out []byte, bits uint64, data []byte) []byte {
		start := len(out)
		if integer := physicalPrinters[kind].text; integer != nil {
			out = integer(out, bits, nil)
		} else {
			out = appendBigEndian(out, data)
		}
		if out[start] == '-' {
			start++
		}
		for len(out)-start <= scale {
			out = slices.Insert(out, start, '0')
		}
		if scale == 0 {
			return out
		}
		return slices.Insert(out, len(out)-scale, '.')
	}}
}

// appendBigEndian prints a two's complement integer of any size.
func appendBigEndian(out, data []byte) []byte {
	var small int64
	for i, b := range data {
		if i == 0 {
			small = int64(int8(b))
		} else if small<<8>>8 == small {
			small = small<<8 | int64(b)
		} else {
			number := new(big.Int).SetBytes(data)
			if data[0] >= 0x80 {
				number.Sub(number, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
			}
			return number.Append(out, 10)
		}
	}
	return strconv.AppendInt(out, small, 10)
}

func timePrinter(unit format.TimeUnit, layout string, c calendar) printer {
	moment := ticks(unit)
	return printer{cell.Text, func(out []byte, bits uint64, _ []byte) []byte {
		return c.rebase(moment(bits)).AppendFormat(out, layout)
	}}
}

// ticks reads counts of a unit since 1970.
func ticks(unit format.TimeUnit) func(bits uint64) time.Time {
	tick := int64(unit.Value.Duration())
	perSecond := int64(time.Second) / tick
	return func(bits uint64) time.Time { return time.Unix(int64(bits)/perSecond, int64(bits)%perSecond*tick).UTC() }
}

// int96 reads Spark's default timestamp: nanoseconds of the day (8, LE) | Julian day (4, LE).
func int96(data []byte) time.Time {
	day := int64(int32(binary.LittleEndian.Uint32(data[8:]))) - julianDayOf1970
	return time.Unix(day*secondsInDay, int64(binary.LittleEndian.Uint64(data))).UTC()
}

func appendUUID(out []byte, _ uint64, data []byte) []byte {
	for _, part := range [][]byte{data[:4], data[4:6], data[6:8], data[8:10]} {
		out = append(hex.AppendEncode(out, part), '-')
	}
	return hex.AppendEncode(out, data[10:])
}
