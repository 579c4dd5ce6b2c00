"""lakemerge's own Python package."""

import os
from functools import partial
from importlib import metadata

import lakemerge
from pyarrow import parquet


class Peer:
    pid = os.getpid()
    version = metadata.version("lakemerge")

    def __init__(self, **_):
        self.lake = lakemerge.connect(key_index_size="0KB", progress=False)
        self.lake.query("SELECT 1")

    def prepare(self, location, source, statement, **_):
        table, kind = self.lake.open_table(location), statement["kind"]
        if kind == "scan":
            return table.scan
        rows = source if statement.get("asFile") else parquet.read_table(source)
        return partial(table.append, rows) if kind == "append" else partial(table.upsert, rows, key=statement["key"])
