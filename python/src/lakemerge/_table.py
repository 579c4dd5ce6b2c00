from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack

from . import options, results
from ._connection import Connection
from ._merge import MergeBuilder
from ._request import Options, Rows
from ._values import Handle, Source, Sql, Step, as_result
from .errors import InvalidInputError

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T")


class _AlterArguments(options.Alteration, options.AlterOptions, total=False):
    pass


class Table(Handle):
    """A handle on a table: each call starts from its newest version. In expressions the table is `t`."""

    def __init__(self, connection: Connection, route: Sequence[Step], facts: Mapping[str, Any]) -> None:
        self._connection = connection
        self._route = tuple(route)
        self.format: Literal["iceberg", "delta"] = facts["format"]
        self.location: str = facts["location"]
        self.name: str | None = facts.get("name")

    def __repr__(self) -> str:
        return f"<lakemerge.Table {self.name or self.location} ({self.format})>"

    def _call(self, kind: type[T], method: str, *args: Any) -> T:
        return as_result(kind, self._connection.call(self._route, Step(method, args)))

    def _batches(self, method: str, given: Mapping[str, Any]) -> Iterator["pyarrow.RecordBatch"]:
        return self._connection.batches(self._route, Step(method, (Options(given),)))

    def append(self, source: Source, **given: Unpack[options.WriteOptions]) -> results.WriteResult:
        """Adds the source's rows."""
        return self._call(results.WriteResult, "append", Rows(source), Options(given))

    def upsert(self, source: Source, **given: Unpack[options.UpsertOptions]) -> results.WriteResult:
        """Replaces the rows whose key the source has, and inserts the rest."""
        return self._call(results.WriteResult, "upsert", Rows(source), Options(given))

    def overwrite(self, source: Source, **given: Unpack[options.OverwriteOptions]) -> results.WriteResult:
        """Replaces the rows that `where` takes, or all of them, by the source's."""
        return self._call(results.WriteResult, "overwrite", Rows(source), Options(given))

    def update(self, **given: Unpack[options.UpdateOptions]) -> results.WriteResult:
        """Sets columns in the rows that `where` takes. An expression in `set` needs `sql(…)`."""
        return self._call(results.WriteResult, "update", Options(given))

    def delete(self, **given: Unpack[options.DeleteOptions]) -> results.WriteResult:
        """Deletes the rows that `where` takes."""
        return self._call(results.WriteResult, "delete", Options(given))

    def erase(self, **given: Unpack[options.EraseOptions]) -> results.EraseResult:
        """Deletes the rows that `where` takes, and then their values and all earlier versions."""
        return self._call(results.EraseResult, "erase", Options(given))

    def merge(self, source: Source, on: str | Sql) -> MergeBuilder:
        """Starts a MERGE of the source, `s`, into this table, `t`."""
        return MergeBuilder(self._connection, self._route, [Step("merge", (Rows(source), on))])

    def alter(self, **given: Unpack[_AlterArguments]) -> results.WriteResult:
        """Changes columns, properties, partitioning, branches or tags, in one commit."""
        own = {name: value for name, value in given.items() if name in options.AlterOptions.__annotations__}
        alteration = {name: value for name, value in given.items() if name not in own}
        return self._call(results.WriteResult, "alter", Options(alteration), Options(own))

    def scan(self, **given: Unpack[options.ScanOptions]) -> "pyarrow.Table":
        """The rows, in no set order."""
        from ._frames import table_of

        return table_of(self._batches("scanBatches", given))

    def scan_batches(self, **given: Unpack[options.ScanOptions]) -> "pyarrow.RecordBatchReader":
        """Like `scan`, as a stream that need not fit in memory."""
        from ._frames import reader_of

        return reader_of(self._batches("scanBatches", given))

    def changes(self, **given: Unpack[options.ChangesOptions]) -> "pyarrow.Table":
        """What commits changed: by commit, and within one deletes, preimages, postimages and inserts."""
        from ._frames import table_of

        if given.get("follow"):
            raise InvalidInputError("INVALID_OPTION", "To follow a table, use change_batches")
        return table_of(self._batches("changeBatches", given))

    def change_batches(self, **given: Unpack[options.ChangesOptions]) -> Iterator["pyarrow.RecordBatch"]:
        """Like `changes`, as a stream. No batch spans two commits. With `follow`, columns may change."""
        return self._batches("changeBatches", given)

    def describe(self, **given: Unpack[options.DescribeOptions]) -> results.TableDescription:
        """The schema, partitioning, properties and size."""
        return self._call(results.TableDescription, "describe", Options(given))

    def history(self, **given: Unpack[options.HistoryOptions]) -> list[results.HistoryEntry]:
        """The commits that the table still remembers, newest first."""
        entries = self._connection.call(self._route, Step("history", (Options(given),)))
        return [as_result(results.HistoryEntry, entry) for entry in entries]

    def verify(self, **given: Unpack[options.VerifyOptions]) -> results.VerifyResult:
        """Reads every file of one version, and lists what is damaged."""
        return self._call(results.VerifyResult, "verify", Options(given))

    def compact(self, **given: Unpack[options.CompactOptions]) -> results.CompactResult:
        """Merges small files, and drops deleted rows from those that have many. No row changes."""
        return self._call(results.CompactResult, "compact", Options(given))

    def vacuum(self, **given: Unpack[options.VacuumOptions]) -> results.VacuumResult:
        """Expires old versions, and deletes the files that no kept version needs."""
        return self._call(results.VacuumResult, "vacuum", Options(given))

    def restore(self, **given: Unpack[options.RestoreOptions]) -> results.RestoreResult:
        """Brings back the rows of an earlier version."""
        return self._call(results.RestoreResult, "restore", Options(given))
