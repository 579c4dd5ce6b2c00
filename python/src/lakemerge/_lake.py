import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self, Unpack

from . import options, results
from ._catalog import Catalog
from ._connection import Connection
from ._request import Options, absolute
from ._table import Table
from ._values import File, Step, as_result

if TYPE_CHECKING:
    import pyarrow


class Lake:
    """An engine with its threads and memory. Threads may share it. Close it when done."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, method: str, subject: str, given: Mapping[str, Any]) -> Any:
        return self._connection.call((), Step(method, (subject, Options(given))))

    def _query(self, query: str, given: Mapping[str, Any]) -> Iterator["pyarrow.RecordBatch"]:
        return self._connection.batches((), Step("queryBatches", (query, Options(given))))

    def create_table(
        self, location: str | os.PathLike[str], **given: Unpack[options.CreateTableOptions]
    ) -> Table:
        """Creates a table in a folder, on the local disk or on an object store, and loads `from_` into it."""
        facts = self._call("createTable", absolute(location), given)
        route = [Step("openTable", (absolute(location), Options({"format": facts["format"]})))]
        return Table(self._connection, route, facts)

    def open_table(
        self, location: str | os.PathLike[str], **given: Unpack[options.OpenTableOptions]
    ) -> Table:
        """Opens the table in a folder, whichever its format."""
        route = [Step("openTable", (absolute(location), Options(given)))]
        return Table(self._connection, route, self._connection.call(route))

    def drop_table(
        self, location: str | os.PathLike[str], **given: Unpack[options.DropOptions]
    ) -> results.DropResult:
        """Deletes the table in a folder, for good. It needs `purge`."""
        return as_result(results.DropResult, self._call("dropTable", absolute(location), given))

    def catalog(self, name: str) -> Catalog:
        """One of the catalogs that `connect`, the environment or the config file defines."""
        return Catalog(self._connection, name)

    def execute(self, statement: str, **given: Unpack[options.WriteOptions]) -> results.WriteResult:
        """Runs one statement that changes something, and commits it."""
        return as_result(results.WriteResult, self._call("execute", statement, given))

    def script(self, statements: str, **given: Unpack[options.ScriptOptions]) -> list[results.ScriptStep]:
        """Runs statements that semicolons part, each as its own commit, until one fails."""
        return [as_result(results.ScriptStep, step) for step in self._call("script", statements, given)]

    def query(self, query: str, **given: Unpack[options.QueryOptions]) -> "pyarrow.Table":
        """Runs a SELECT, SHOW, DESCRIBE or EXPLAIN."""
        from ._frames import table_of

        return table_of(self._query(query, given))

    def query_batches(self, query: str, **given: Unpack[options.QueryOptions]) -> "pyarrow.RecordBatchReader":
        """Like `query`, as a stream that need not fit in memory."""
        from ._frames import reader_of

        return reader_of(self._query(query, given))

    def close(self) -> None:
        """Waits for the calls under way, and ends the engine."""
        self._connection.close()


def connect(*, progress: bool = True, **given: Unpack[options.ConnectOptions]) -> Lake:
    """Starts an engine as a private child process. `progress` lets long calls show how they stand."""
    return Lake(Connection(given, progress))


def file(path: str | os.PathLike[str], **given: Unpack[options.FileSource]) -> File:
    """A file, glob or folder as a source, with the options for reading it."""
    return File({"path": path, **given})
