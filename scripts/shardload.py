"""Load a Spark DataFrame or RDD into Redis. See docs/spark.md.

    import shardload
    receipt = shardload.load(df, redis="node1:7000", type="hash", key="id", prefix="user:")

    rows -> JSON Lines -> partitioner -> shuffle and sort -> reducer -> receipts

Every step is a SQL expression or the JVM's own pipe, so a DataFrame's rows never enter Python, and only the driver
needs this file and shardload_json.py. Lines cross a pipe as ISO-8859-1, in which each character stands for one byte.
"""

import atexit
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import shardload_json as as_json
from py4j.protocol import Py4JJavaError
from pyspark import RDD, SparkFiles
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

__all__ = ["LoadError", "load"]

_BYTES = "ISO-8859-1"
_FILE_FLAGS = ("config", "shards", "password-file", "tls-ca", "tls-cert", "tls-key")
_MAX_DEFAULT_PARTITIONS = 32

# A pipe reports only an exit status, so a failed task ends its output with "!" and its last words.
# Its arguments: the driver's folder of shipped files, which on an executor is the working one, and a command.
_TASK = r"""
[ -e "$3" ] || cd "$1" || exit
shift
log=$(mktemp) || exit
exec 3<&0
"$@" <&3 2>"$log" &
trap 'kill $!' TERM
wait $!
status=$?
cat "$log" >&2
[ $status = 0 ] || printf '\n!%s (exit status %s)\n' "$(tail -n 1 "$log" | tr -d '\r')" $status
rm -f "$log"
exit $status
"""


class LoadError(RuntimeError):
    """The load is not complete. A dataset's readers are still on the previous version."""


def load(
    data: DataFrame | RDD[Any], *, partitions: int | None = None, bin_dir: str | Path | None = None, **flags: Any
) -> dict[str, Any]:
    """Write data to Redis and return the sum of the reducers' receipts, or raise LoadError.

    data is a DataFrame, an RDD of Rows, tuples or dicts, or an RDD of lines (str or bytes).
    partitions is the number of reducers, and bin_dir the folder of the binaries.
    Each other keyword is a flag: password_file="pw" is --password-file pw, and key=["a", "b"] is --key a,b.
    With dataset= it begins a version and, if the job succeeds, publishes it.
    """
    began = time.monotonic()
    spark = data.sparkSession if isinstance(data, DataFrame) else SparkSession(data.context)
    job = _Job(spark, flags, bin_dir)
    if partitions is None:
        partitions = int(job.get("partitions") or min(spark.sparkContext.defaultParallelism, _MAX_DEFAULT_PARTITIONS))
    if partitions < 1:
        raise ValueError(f"partitions is {partitions}, wanted 1 or more")
    job.flags["partitions"] = partitions
    try:
        if isinstance(data, RDD) and not all(isinstance(first, (str, bytes, bytearray)) for first in data.take(1)):
            data = spark.createDataFrame(data, samplingRatio=1.0)  # a smaller sample could miss a dict's key
        lines = _lines_of_frame(data, job) if isinstance(data, DataFrame) else _lines_of_rdd(data, spark)
        publishes = bool(job.get("dataset")) and job.get("dataset-version") != "current" and not job.get("dry-run")
        if publishes:
            job.flags["dataset-version"] = job.loader("begin")
        routed = job.pipe(lines, "partitioner", "--part", "stdin")
        receipts = [json.loads(row.value) for row in job.pipe(_shuffle(routed, partitions), "reducer").collect()]
    except (Py4JJavaError, PySparkException) as error:
        raise LoadError(_cause(error)) from error
    receipt = _total(receipts)
    if publishes:
        job.loader("publish")
        receipt["version"] = job.get("dataset-version")
    return {**receipt, "seconds": round(time.monotonic() - began, 3)}


class _Job:
    """The flags of one load, and the means to run the binaries with them, here and on executors."""

    def __init__(self, spark: SparkSession, flags: Mapping[str, Any], bin_dir: str | Path | None) -> None:
        self.spark, self.bin_dir = spark, bin_dir or os.environ.get("SHARDLOAD_BIN")
        self.flags = {name.strip("_").replace("_", "-"): given for name, given in flags.items() if given is not None}
        self.environment = {name: text for name, text in os.environ.items() if re.fullmatch(r"SHARDLOAD_\w+", name)}
        if "redis" in self.flags:  # it may hold a password, so it stays off command lines
            self.environment[_variable("redis")] = _flag_text(self.flags.pop("redis"))
        self.config: dict[str, Any] = {}
        if path := self.get("config"):
            table = tomllib.loads(Path(path).read_text(encoding="utf-8"))
            self.config = {name.lower().replace("_", "-"): given for name, given in table.items()}
        if self.get("rejects"):
            raise ValueError("rejects would stay on the executors: their logs show the skipped rows")

        # An executor that joins later fetches every file ever added, so these stay until the application ends.
        self.folder = Path(tempfile.mkdtemp(prefix="shardload-"))
        atexit.register(shutil.rmtree, self.folder, ignore_errors=True)
        for flag in _FILE_FLAGS:
            if path := self.get(flag):
                if not os.path.exists(path):  # not quoted, in case a password was given in its place
                    raise ValueError(f"{flag} does not name a file")
                self.flags[flag] = self._ship(flag, Path(path).read_bytes())

    def get(self, flag: str) -> Any:
        """A flag's value, from where the binaries would take it."""
        return self.flags.get(flag, self.environment.get(_variable(flag), self.config.get(flag)))

    def columns(self, flag: str) -> list[str]:
        given = self.get(flag)
        if isinstance(given, (list, tuple)):
            return [str(column) for column in given]
        return [] if given is None else str(given).split(",")

    def loader(self, command: str) -> str:
        arguments = [self._binary("loader"), command, *self._arguments()]
        done = subprocess.run(arguments, cwd=self.folder, env={**os.environ, **self.environment}, capture_output=True)
        said = done.stderr.decode(errors="replace")
        if done.returncode != 0:
            raise LoadError(said.strip())
        sys.stderr.write(said)
        return done.stdout.decode().strip()

    def pipe(self, lines: DataFrame, program: str, *more: str) -> DataFrame:
        binary, context = self._binary(program), self.spark.sparkContext
        if not any(added.endswith("/" + program) for added in context.listFiles):
            context.addFile(binary)
        # Spark quotes a failed command, so the flags travel in a file.
        script = [f"export {name}={shlex.quote(text)}" for name, text in self.environment.items()]
        script.append(shlex.join(["exec", "./" + program, *self._arguments(), *more]))
        name = self._ship(program + ".sh", os.fsencode("\n".join(script)))
        output = _pipe(lines, ["sh", "-c", _TASK, program, SparkFiles.getRootDirectory(), "sh", name])
        message = F.concat(
            F.lit("<<<"), F.encode(F.substr(output.value, F.lit(2)), _BYTES).cast("string"), F.lit(">>>")
        )
        return output.where(F.when(output.value.startswith("!"), F.raise_error(message)).otherwise(output.value != ""))

    def _arguments(self) -> list[str]:
        return [f"--{name}={_flag_text(given)}" for name, given in self.flags.items()]

    def _ship(self, name: str, content: bytes) -> str:
        path = self.folder / f"{self.folder.name}-{name}"
        path.touch(mode=0o600)
        path.write_bytes(content)
        self.spark.sparkContext.addFile(str(path))
        return path.name

    def _binary(self, name: str) -> str:
        beside = Path(__file__).resolve().parent
        folders = [self.bin_dir] if self.bin_dir else [beside.parent / "bin", beside, *os.get_exec_path()]
        if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
            return os.path.abspath(found)
        raise LoadError(f"found no {name} in {self.bin_dir or 'bin/ or on PATH'}: run make build, or give bin_dir")


def _variable(flag: str) -> str:
    return "SHARDLOAD_" + flag.upper().replace("-", "_")


def _flag_text(given: Any) -> str:
    if isinstance(given, (list, tuple)):
        return ",".join(str(item).replace(",", "\\,") for item in given)
    return str(given).lower() if isinstance(given, bool) else str(given)


def _cause(error: Exception) -> str:
    """A binary's own message, or else the start of Spark's."""
    said = re.search(r"<<<(.*)>>>", str(error))
    return said[1] if said else "the Spark job failed: " + str(error).split("\n\tat ")[0].strip()


def _total(receipts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    total: dict[str, Any] = {"complete": all(receipt["complete"] for receipt in receipts)}
    for count in ("rows", "keys", "rejected", "empty", "resent"):
        total[count] = sum(receipt[count] for receipt in receipts)
    total["replicas"] = min((receipt["replicas"] for receipt in receipts if receipt["keys"]), default=0)
    total["unchecked"] = sorted({check for receipt in receipts for check in receipt["unchecked"]})
    return total


def _java_lines(lines: DataFrame) -> Any:
    jvm: Any = lines.sparkSession._jvm
    return getattr(lines._jdf, "as")(jvm.org.apache.spark.sql.Encoders.STRING()).toJavaRDD()


def _pipe(lines: DataFrame, command: list[str]) -> DataFrame:
    """Run command on each partition. PySpark's own pipe ignores failures, and hangs when upstream raises."""
    spark: Any = lines.sparkSession
    piped = _java_lines(lines).pipe(command, {}, False, 1 << 16, _BYTES)
    strings = spark._jsparkSession.createDataset(piped.rdd(), spark._jvm.org.apache.spark.sql.Encoders.STRING())
    return DataFrame(strings.toDF(), spark)


def _shuffle(routed: DataFrame, partitions: int) -> DataFrame:
    """Bring each line to the partition that its token stands for, sorted by bytes."""
    # repartition hashes what it is given, so find a number that hashes to each partition.
    hashes = f"SELECT transform(sequence(0, {40 * partitions}), n -> pmod(hash(n), {partitions}))"
    number_for = {partition: n for n, partition in enumerate(routed.sparkSession.sql(hashes).collect()[0][0])}
    numbers = F.expr(f"array({','.join(str(number_for[partition]) for partition in range(partitions))})")
    first, second, third = (F.ascii(F.substring("value", position, 1)) for position in (1, 2, 3))
    string_hash = (first * 31 + second) * 31 + third
    return routed.repartition(partitions, numbers[string_hash % partitions]).sortWithinPartitions("value")


def _lines_of_rdd(rdd: RDD[Any], spark: SparkSession) -> DataFrame:
    """The lines of each partition, after one that gives its rank."""
    count, charset = rdd.getNumPartitions(), _BYTES
    if count == 0:
        return _lines_of_rdd(rdd.context.parallelize([], 1), spark)

    def ranked(index: int, lines: Iterable[str | bytes]) -> Iterator[tuple[str]]:
        yield (f"#shardload part {index}/{count}",)
        for line in lines:
            yield ((line.encode() if isinstance(line, str) else line).decode(charset),)

    return spark.createDataFrame(rdd.mapPartitionsWithIndex(ranked), "value string", verifySchema=False)


def _lines_of_frame(frame: DataFrame, job: _Job) -> DataFrame:
    """The rows of each partition as JSON Lines, after a line that gives its rank."""
    names = job.columns("columns") or frame.columns
    if len(set(names)) != len(frame.columns):
        raise ValueError(f"the {len(frame.columns)} columns need a name each, but the names are {names}")
    job.flags.update(format="jsonl", columns=names)
    members = [
        as_json.member(name, _cell(f"c{i}", field.dataType, name, names, job))
        for i, (name, field) in enumerate(zip(names, frame.schema, strict=True))
    ]
    line = F.decode(as_json.enclose("{", F.concat_ws(",", *members), "}").cast("binary"), _BYTES)
    # SQL cannot add a row to an empty partition, but a pipe can: an empty line, which becomes the rank.
    lines = _pipe(frame.toDF(*(f"c{i}" for i in range(len(names)))).select(line), ["sh", "-c", "echo && exec cat"])
    count = _java_lines(lines).getNumPartitions()
    if count == 0:
        return _lines_of_rdd(job.spark.sparkContext.emptyRDD(), job.spark)
    rank = as_json.enclose("#shardload part ", F.spark_partition_id().cast("string"), f"/{count}")
    return lines.select(F.when(lines.value == "", rank).otherwise(lines.value))


def _cell(alias: str, kind: T.DataType, name: str, names: list[str], job: _Job) -> Column:
    """A whole column. Binary is stored raw, except inside JSON text, where it is base64."""

    def among(references: list[str]) -> bool:
        return any(given.strip().lower() in (name.lower(), str(names.index(name) + 1)) for given in references)

    column, values, stored = F.col(alias), job.columns("value"), job.get("type") or "string"
    keys = job.columns("key") + re.findall("<(.*?)>", job.get("key-template") or "")
    spread = stored == "hash" and bool(keys) and not job.get("field")
    if isinstance(kind, T.BinaryType) and len(values) > 1 and not spread and among(values):
        if among(keys):
            raise ValueError(f"the binary column {name!r} is in both the key and a JSON value: use a copy for one")
        return as_json.value(column, kind)
    if isinstance(kind, T.BinaryType) and job.get("encoding") not in (None, "raw") and not among(keys):
        raise ValueError(f"encoding cannot apply to the binary column {name!r}: decode the others with Spark")
    if isinstance(kind, (T.StringType, T.BinaryType)):
        return as_json.whole_text(alias)
    expands = stored != "string" and not job.get("field") and (len(values) == 1 or not values and stored != "hash")
    try:
        return as_json.value(column, kind, raw_items=expands)
    except TypeError as error:
        raise TypeError(f"column {name!r}: {error}") from None
