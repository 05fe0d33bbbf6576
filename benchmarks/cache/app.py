"""The app under measurement. Its routes time a mirror from inside a worker."""

import os
import time
import timeit

import redis
from flask import Flask, request

from jobhost import Jobhost


def create_app():
    app = Flask(__name__)
    host = Jobhost(app)
    codes = host.mirror("codes", table="shop.error_code", key="ErrorCode", queue="canal")
    client = redis.Redis.from_url(os.environ["JOBHOST_REDIS_URL"])

    @app.get("/watch")
    def watch():
        """Reads one row every millisecond, and returns when each of its versions was first seen."""
        seen, last = {}, request.args["last"]
        client.incr("watching")
        while last not in seen:
            seen.setdefault(codes.get("watched", {}).get("Msg", ""), time.time())
            time.sleep(0.001)
        return seen

    @app.get("/reads/<key>")
    def reads(key):
        """Seconds for one read from memory, and for one GET of the same bytes."""
        client.set("plain", client.hget("jobhost:cache:codes", key))
        assert codes.get(key)
        return [_fastest(lambda: codes.get(key), 50_000), _fastest(lambda: client.get("plain"), 2000)]

    return app


def _fastest(call, times):
    return min(timeit.repeat(call, number=times, repeat=5)) / times
