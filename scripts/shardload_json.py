"""SQL expressions that print values as the binaries do when they read Parquet. Part of shardload.py.

Spark's to_json spells floats, decimals, times and escapes differently, and cannot carry raw bytes.
Each function gives null for null.
"""

import json

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

# A whole column's JSON is never stored, so it needs only these escapes. Looking is far cheaper than replacing.
_QUOTE_CELL = r"""concat('"', CASE
    WHEN contains({text}, r'\') OR contains({text}, char(10)) OR contains({text}, char(13))
    THEN replace(replace(replace(replace({text}, r'\', r'\\'), '"', r'\"'), char(10), r'\n'), char(13), r'\r')
    WHEN contains({text}, '"') THEN replace({text}, '"', r'\"')
    ELSE {text} END, '"')"""


def whole_text(alias: str) -> Column:
    """A column of text or raw bytes."""
    return F.expr(_QUOTE_CELL.format(text=f"string({alias})"))


def value(column: Column, kind: T.DataType, raw_items: bool = False) -> Column:
    def item(element: Column, of: T.DataType) -> Column:
        return _quote(element.cast("string")) if raw_items and isinstance(of, T.BinaryType) else value(element, of)

    if isinstance(kind, T.ArrayType):
        elements = F.transform(column, lambda element: item(element, kind.elementType))
        return enclose("[", F.array_join(elements, ",", "null"), "]")
    if isinstance(kind, T.MapType):

        def entry(pair: Column) -> Column:
            content = F.coalesce(item(pair["value"], kind.valueType), F.lit("null"))
            return F.concat(_quote(_text(pair["key"], kind.keyType)), F.lit(":"), content)

        return enclose("{", F.array_join(F.transform(F.map_entries(column), entry), ","), "}")
    if isinstance(kind, T.StructType):
        members = [member(field.name, value(column[field.name], field.dataType)) for field in kind]
        return F.when(column.isNotNull(), enclose("{", F.concat_ws(",", *members), "}"))
    if isinstance(kind, T.BinaryType):
        return enclose('"', F.replace(F.base64(column), F.lit("\r\n")), '"')
    text = _text(column, kind)
    if isinstance(kind, T.StringType):
        return _quote(text)
    if isinstance(kind, (T.DateType, T.TimestampType, T.TimestampNTZType)):
        return enclose('"', text, '"')
    if isinstance(kind, (T.FloatType, T.DoubleType)):  # JSON has no NaN or Infinity
        return F.when(F.abs(column) < float("inf"), text).otherwise(enclose('"', column.cast("string"), '"'))
    return text


def _text(column: Column, kind: T.DataType) -> Column:
    if isinstance(kind, (T.StringType, T.BinaryType, T.IntegralType, T.BooleanType, T.DateType, T.NullType)):
        return column.cast("string")
    if isinstance(kind, (T.FloatType, T.DoubleType)):
        return _float_text(column, kind)
    if isinstance(kind, T.DecimalType):
        return F.call_function("format_number", column, F.lit(("0." + "0" * kind.scale).rstrip(".")))
    if isinstance(kind, (T.TimestampType, T.TimestampNTZType)):
        layout = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"
        listed = F.to_json(
            F.array(column), {"timeZone": "UTC", "timestampFormat": layout, "timestampNTZFormat": layout}
        )
        return F.when(column.isNotNull(), F.regexp_replace(listed, r'^\["(.*?)\.?0*"]$', "$1Z"))
    raise TypeError(f"{kind.simpleString()} cannot be stored: cast it or drop it (for a vector, use vector_to_array)")


def _float_text(number: Column, kind: T.DataType) -> Column:
    """The fewest digits that read back the same, with an exponent where JavaScript uses one."""
    # Before Java 19, a cast to string may give other digits. Jackson, which Spark holds, has the newer algorithm.
    printer = "com.fasterxml.jackson.core.io.schubfach." + kind.typeName().title() + "ToDecimal"
    java, size = F.reflect(F.lit(printer), F.lit("toString"), number), F.abs(number)

    def plain(decimal: str) -> Column:
        return F.call_function("format_number", java.cast(decimal), F.lit("0." + "#" * 23))

    return (
        F.when((size >= 0.002) & (size < 1e6) & (number != F.rint(number)), java)
        .when(size == 0, F.substring_index(java, ".", 1))
        .when((size >= F.lit(1e-6).cast(kind)) & (size < 1), plain("decimal(38,23)"))
        .when((size >= 1) & (size < F.lit(1e21).cast(kind)), plain("decimal(38,16)"))
        .when(size < float("inf"), F.regexp_replace(F.regexp_replace(java, r"(\.0)?E", "e"), r"e(\d)", "e+$1"))
        .otherwise(number.cast("string"))
    )


def member(name: str, content: Column) -> Column:
    return F.concat(F.lit(json.dumps(name, ensure_ascii=False) + ":"), content)


def enclose(before: str, text: Column, after: str) -> Column:
    return F.concat(F.lit(before), text, F.lit(after))


def _quote(text: Column) -> Column:
    for character in '\\"':
        text = F.replace(text, F.lit(character), F.lit("\\" + character))
    escapes = F.split(F.lit(" ".join(json.dumps(chr(code))[1:-1] for code in range(32))), " ")
    codes = F.sequence(F.lit(0), F.lit(31))
    escaped = F.aggregate(codes, text, lambda so_far, code: F.replace(so_far, F.char(code), escapes[code]))
    return enclose('"', F.when(text.rlike(r"[\x00-\x1f]"), escaped).otherwise(text), '"')
