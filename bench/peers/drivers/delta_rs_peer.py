"""delta-rs."""

import os
from functools import partial

import deltalake
from pyarrow import parquet
from sql_text import on_keys


class Peer:
    pid = os.getpid()
    version = deltalake.__version__

    def __init__(self, **_):
        pass

    def prepare(self, source, **job):
        return partial(self.writer(**job), parquet.read_table(source))

    def writers(self, count, **job):
        runs = [self.writer(**job) for _ in range(count)]
        return [lambda source, run=run: run(parquet.read_table(source)) for run in runs]

    def writer(self, location, statement, **_):
        table = deltalake.DeltaTable(location)
        kind, key = statement["kind"], statement["key"]
        properties = deltalake.WriterProperties(compression="ZSTD", compression_level=1)

        def run(rows):
            table.update_incremental()
            if kind == "increment":
                table.update({statement["column"]: f"{statement['column']} + 1"}, writer_properties=properties)
                return
            merge = table.merge(
                rows,
                on_keys(key),
                source_alias="s",
                target_alias="t",
                writer_properties=properties,
                # Streamed, it prunes no files by the source's keys, which only a sync has no use for.
                streamed_exec=kind == "sync",
            )
            if kind == "sync":
                merge.when_not_matched_by_source_delete()
            elif kind == "erase":
                merge.when_matched_delete()
            else:
                values = {name: f"s.{name}" for name in rows.column_names}
                merge.when_matched_update(values).when_not_matched_insert(values)
            merge.execute()

        return run
