"""Writes the Parquet files in this folder with pyarrow, a writer independent of our reader."""

import datetime
import decimal
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

item = pa.struct([("sku", pa.string()), ("tags", pa.list_(pa.string())), ("n", pa.int32())])
columns = {
    "id": pa.array([1, 2, 3]),
    "items": pa.array([[{"sku": 'a"', "tags": ["x", None], "n": 1}, None, {"tags": []}], [], None], pa.list_(item)),
    "grid": pa.array([[[1, 2], [], None, [3]], [[]], None]),
    "by": pa.array([[(7, [0.5]), (8, None)], [], None], pa.map_(pa.int32(), pa.list_(pa.float64()))),
    "who": pa.array([{"name": "é\n", "age": None}, {"name": None, "age": 3}, None]),
    "blobs": pa.array([[b"\xff\x00", b""], None, None]),
    "vec": pa.array([[0.1, -2], None, None], pa.list_(pa.float32())),
    "u32": pa.array([2**32 - 1, 0, None], pa.uint32()),
    "u64": pa.array([2**64 - 1, 0, None], pa.uint64()),
    "i8": pa.array([-128, 0, None], pa.int8()),
    "half": pa.array([-1.5, 65504.0, None], pa.float32()).cast(pa.float16()),
    "odd": pa.array([float("nan"), float("-inf"), 1e21]),
    "wide": pa.array(
        [decimal.Decimal("-12345678901234567890123456.780"), decimal.Decimal("0.005"), None], pa.decimal128(38, 3)
    ),
    "at": pa.array([-1, 1_000_000_001, None], pa.timestamp("ns", "UTC")),
    "clock": pa.array([datetime.time(23, 59, 1, 500000), None, None], pa.time32("ms")),
    "uid": pa.array([uuid.UUID("00112233-4455-6677-8899-aabbccddeeff").bytes, None, None], pa.uuid()),
    "nothing": pa.nulls(3),
}
table = pa.table(columns)
pq.write_table(table, "v1-gzip.parquet", compression="gzip", store_schema=False)
pq.write_table(
    table, "v2-lz4.parquet", compression="lz4", data_page_version="2.0", use_dictionary=False, store_schema=False
)
pq.write_table(table, "v2-groups.parquet", data_page_version="2.0", row_group_size=2, store_schema=False)
