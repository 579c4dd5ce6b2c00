"""Answers JSON lines on stdin with JSON lines on stdout, until stdin closes. It asserts nothing."""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import engines
import moved
import remote
from wire import encode_rows


def main(jars, warehouse):
    # The JVM and the libraries print, so replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    lock = threading.Lock()
    spark = engines.Spark(jars, warehouse)
    operations = {
        "spark": spark.sql,
        "sparkAddEqualityDeletes": spark.add_equality_deletes,
        "sparkBuildDeltaTable": spark.build_delta_table,
        "sparkClearLogCache": spark.clear_log_cache,
        "sparkRebaseSamples": spark.rebase_samples,
        "sparkMoved": partial(moved.read_with_spark, spark),
        "deltaRs": engines.read_with_delta_rs,
        "deltaRsAppend": remote.append_with_delta_rs,
        "deltaRsPlain": remote.read_with_delta_rs_plainly,
        "deltaRsFloats": remote.write_floats_with_delta_rs,
        "awsSignature": remote.sign,
        "pyIcebergCatalog": remote.pyiceberg_catalog,
        "parquetCodecs": engines.read_parquet_codecs,
        "pyArrow": engines.read_with_pyarrow,
        "pyArrowRewrite": engines.rewrite_with_pyarrow,
        "pyIceberg": engines.read_with_pyiceberg,
        "pyIcebergMoved": moved.read_with_pyiceberg,
    }

    def answer(request):
        try:
            rows = encode_rows(operations[request["operation"]](**request["args"]))
            reply = json.dumps({"id": request["id"], "rows": rows})
        except BaseException as error:  # A Rust panic is no Exception.
            reply = json.dumps({"id": request["id"], "error": f"{type(error).__name__}: {error}"[:4000]})
        with lock:
            print(reply, file=replies, flush=True)

    # Threads, since a test may hold one statement at a gate while it runs another.
    pool = ThreadPoolExecutor(4)
    for line in sys.stdin:
        pool.submit(answer, json.loads(line))
    # Waits for no statement. The JVM ends when its own stdin closes.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
