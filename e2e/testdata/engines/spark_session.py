"""Runs pieces of Python in one Spark session, since a JVM for each would take most of the tests' time.

Each line of stdin is {"code": ..., "names": {...}}. Each reply, on descriptor 3, has its `result` or `error`.
"""

import json
import os
import sys

import shardload
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
spark.sparkContext.setLogLevel("OFF")
replies = os.fdopen(3, "w", buffering=1)
for line in sys.stdin:
    request = json.loads(line)
    names = {"spark": spark, "sc": spark.sparkContext, "F": F, "shardload": shardload, **request["names"]}
    try:
        exec(request["code"], names)
        reply = {"result": names.get("result")}
    except Exception as error:
        reply = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(reply), file=replies)
spark.stop()
