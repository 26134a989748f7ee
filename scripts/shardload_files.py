"""Read files for shardload.load in the order in which "loader load" reads them. See docs/spark.md.

Spark's own readers order files by size, or as the file system lists them. Its textFile also ends a line at a lone CR,
and changes bytes that are not UTF-8. The order costs a sampling pass and a shuffle.
"""

from collections.abc import Iterable
from functools import reduce
from operator import itemgetter

from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

__all__ = ["lines", "parquet"]

_PLACE = "_shardload_place"
# NUL sorts before any character of a name, as a folder's files do before its longer-named neighbour.
_FILE = "replace(url_decode(replace(_metadata.file_path, '+', '%2B')), '/', char(0))"


def lines(spark: SparkSession, *paths: str, whole_files: bool = False) -> RDD[bytes]:
    """The lines of text files. CSV needs whole_files, since a partition could begin inside a quoted cell."""
    frames = (spark.read.text(path, lineSep="\n", recursiveFileLookup=True) for path in paths)
    return _in_order(frames, whole_files).select(F.col("value").cast("binary")).rdd.map(itemgetter(0))


def parquet(spark: SparkSession, *paths: str) -> DataFrame:
    """The rows of Parquet files."""
    return _in_order((spark.read.parquet(path) for path in paths), whole_files=False)


def _in_order(frames: Iterable[DataFrame], whole_files: bool) -> DataFrame:
    def placed(index: int, frame: DataFrame) -> DataFrame:
        place = F.struct(
            F.lit(index).alias("input"),
            F.expr(_FILE).alias("file"),
            F.col("_metadata.file_block_start").alias("split"),
            F.monotonically_increasing_id().alias("row"),
        )
        return frame.withColumn(_PLACE, place)

    each = (placed(index, frame) for index, frame in enumerate(frames))
    rows = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), each)
    together = ["input", "file"] if whole_files else ["input", "file", "split"]
    return rows.repartitionByRange(*(rows[_PLACE][name] for name in together)).sortWithinPartitions(_PLACE).drop(_PLACE)
