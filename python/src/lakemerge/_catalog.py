from typing import Any, Unpack

from ._connection import Connection
from ._request import Options
from ._table import Table
from ._values import Step, as_result
from .options import CatalogTableOptions, DropOptions
from .results import DropResult


class Catalog:
    """An Iceberg or a Unity catalog. Its tables are named `namespace.table`."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._route = (Step("catalog", (name,)),)
        self.name: str = connection.call(self._route)["name"]

    def _call(self, method: str, *args: Any) -> Any:
        return self._connection.call(self._route, Step(method, args))

    def _route_to(self, name: str) -> tuple[Step, ...]:
        return (*self._route, Step("openTable", (name,)))

    def open_table(self, name: str) -> Table:
        return Table(self._connection, self._route_to(name), self._connection.call(self._route_to(name)))

    def create_table(self, name: str, **options: Unpack[CatalogTableOptions]) -> Table:
        """Creates a table, and its namespace if need be, and loads `from_` into it."""
        return Table(
            self._connection, self._route_to(name), self._call("createTable", name, Options(options))
        )

    def drop_table(self, name: str, **options: Unpack[DropOptions]) -> DropResult:
        """Takes a table out of the catalog. Its files stay, unless `purge` is given."""
        return as_result(DropResult, self._call("dropTable", name, Options(options)))

    def rename_table(self, name: str, new_name: str) -> None:
        self._call("renameTable", name, new_name)

    def create_namespace(self, name: str) -> None:
        """Does nothing if it exists."""
        self._call("createNamespace", name)

    def drop_namespace(self, name: str) -> None:
        """It must be empty. Does nothing if there is none."""
        self._call("dropNamespace", name)

    def list_namespaces(self, parent: str | None = None) -> list[str]:
        """Those directly in `parent`, or at the top, with their whole names."""
        return list(self._call("listNamespaces", *([] if parent is None else [parent])))

    def list_tables(self, namespace: str) -> list[str]:
        """With the names that `open_table` takes."""
        return list(self._call("listTables", namespace))
