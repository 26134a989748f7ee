"""Prints what redis-py reads from HOST PORT: with default options, and then in each protocol."""

import sys

import redis

READS = [
    lambda r, k: r.get(k),
    lambda r, k: r.mget(k, "k2", "none"),
    lambda r, k: r.exists(k, "k2"),
    lambda r, k: r.ttl(k),
    lambda r, k: r.type(k),
    lambda r, k: r.hget(k, "a"),
    lambda r, k: r.hmget(k, ["a", "c"]),
    lambda r, k: r.hgetall(k),
    lambda r, k: r.smembers(k),
    lambda r, k: r.sismember(k, 22),
    lambda r, k: r.lrange(k, 0, -1),
    lambda r, k: r.zrange(k, 0, -1, withscores=True),
    lambda r, k: r.zrevrangebyscore(k, "+inf", 0, withscores=True),
    lambda r, k: r.zscore(k, "a"),
    lambda r, k: r.hscan(k),
    lambda r, k: r.sscan(k),
    lambda r, k: r.zscan(k),
]


def show(result):
    print(sorted(result) if isinstance(result, set) else repr(result))


for options in ({}, {"protocol": 2}, {"protocol": 3}):
    client = redis.Redis(host=sys.argv[1], port=int(sys.argv[2]), **options)
    for key in ("k1", "absent"):
        pipeline = client.pipeline()
        for read in READS:
            read(pipeline, key)
            try:
                show(read(client, key))
            except redis.ResponseError as error:
                show(error)
        for result in pipeline.execute(raise_on_error=False):
            show(result)
