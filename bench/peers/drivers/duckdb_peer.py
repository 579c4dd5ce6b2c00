"""DuckDB's iceberg extension."""

import os
from importlib import resources

import duckdb
from sql_text import merge_sql, on_keys


def quote(text):
    return "'" + str(text).replace("'", "''") + "'"


class Peer:
    pid = os.getpid()
    version = duckdb.__version__

    def __init__(self, catalog, **_):
        self.catalog = catalog
        self.connection = None

    def prepare(self, name, source, statement, **_):
        # As for lakemerge, each run has a new DuckDB, started outside the clock.
        if self.connection:
            self.connection.close()
        connection = self.connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        for extension in ["avro", "httpfs", "iceberg"]:
            folder = resources.files(f"duckdb_extension_{extension}") / "extensions" / f"v{self.version}"
            connection.execute(f"LOAD {quote(folder / f'{extension}.duckdb_extension')}")
        connection.execute("SET TimeZone = 'UTC'; SET preserve_insertion_order = false")
        connection.execute(f"ATTACH '' AS rest (TYPE iceberg, ENDPOINT {quote(self.catalog)}, AUTHORIZATION_TYPE 'none')")
        rows = f"read_parquet({quote(source)})"
        columns = connection.sql(f"FROM {rows}").columns
        text = merge_sql(f"rest.{name}", rows, columns, **statement)
        if statement["kind"] == "sync":
            # Faster here than MERGE.
            text = f"DELETE FROM rest.{name} t WHERE NOT EXISTS (FROM {rows} s WHERE {on_keys(statement['key'])})"
        return lambda: connection.execute(text)
