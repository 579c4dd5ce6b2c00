"""PyIceberg."""

import os

import pyiceberg
from pyarrow import parquet
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.expressions import In


class Peer:
    pid = os.getpid()
    version = pyiceberg.__version__

    def __init__(self, catalog, **_):
        self.catalog = RestCatalog("rest", uri=catalog)

    def prepare(self, name, source, statement, **_):
        table = self.catalog.load_table(name)
        kind, key = statement["kind"], statement["key"]
        rows = parquet.read_table(source)

        def among(rows):
            return In(key[0], rows[key[0]].to_pylist())

        def run():
            if kind == "erase":
                table.delete(among(rows))
            elif kind == "sync":
                present = table.scan(selected_fields=tuple(key)).to_arrow()
                table.delete(among(present.join(rows, key, join_type="left anti")))
            elif len(key) == 1:
                # The same rows as `upsert` leaves, which is slower.
                table.overwrite(rows.cast(table.schema().as_arrow()), overwrite_filter=among(rows))
            else:
                table.upsert(rows.cast(table.schema().as_arrow()), key)

        return run
