"""Writes the Parquet files in this folder with Spark: the same rows, in each calendar and kind of timestamp."""

import pathlib
import tempfile

from pyspark.sql import SparkSession

MOMENTS = [
    "0001-01-01T00:00:00",
    "1000-02-28T12:00:00",
    "1000-03-01T00:00:00",
    "1582-10-04T23:59:59.5",
    "1582-10-15T00:00:00",
    "1899-12-31T12:00:00",
    "1900-01-01T12:00:00",
    "2026-12-31T23:59:58.123",
]
ROWS = " union all ".join(
    f"select '{m}' id, date'{m[:10]}' day, timestamp'{m}Z' at, timestamp_ntz'{m}' wall, array(timestamp'{m}Z') ats"
    for m in MOMENTS
)

spark = SparkSession.builder.master("local[1]").getOrCreate()
for name, mode, zone, kind in [
    ("corrected", "CORRECTED", "America/Los_Angeles", "INT96"),
    ("utc-int96", "LEGACY", "UTC", "INT96"),
    ("utc-micros", "LEGACY", "Etc/UTC", "TIMESTAMP_MICROS"),
    ("zoned-int96", "LEGACY", "America/Los_Angeles", "INT96"),
    ("zoned-millis", "LEGACY", "Europe/Paris", "TIMESTAMP_MILLIS"),
]:
    spark.conf.set("spark.sql.session.timeZone", zone)
    spark.conf.set("spark.sql.parquet.outputTimestampType", kind)
    spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", mode)
    spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", mode)
    with tempfile.TemporaryDirectory() as folder:
        spark.sql(ROWS).coalesce(1).write.mode("overwrite").parquet(folder)
        pathlib.Path(f"{name}.parquet").write_bytes(next(pathlib.Path(folder).glob("part-*")).read_bytes())
