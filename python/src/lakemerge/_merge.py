from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from ._connection import Connection
from ._request import Options
from ._values import Sql, Step, as_result
from .options import WriteOptions
from .results import WriteResult


class MergeBuilder:
    """A MERGE of the source `s` into the table `t`. Each clause gives a new builder; the first true one wins.

    In `values`, a plain value is data, and an expression needs `sql(…)`.
    """

    def __init__(self, connection: Connection, route: Sequence[Step], steps: Sequence[Step]) -> None:
        self._connection = connection
        self._route = route
        self._steps = steps

    def _with(self, method: str, condition: str | Sql | None, *values: Mapping[str, Any]) -> "MergeBuilder":
        step = Step(method, values if condition is None else (*values, condition))
        return MergeBuilder(self._connection, self._route, [*self._steps, step])

    def when_matched_update(
        self, values: Mapping[str, Any], condition: str | Sql | None = None
    ) -> "MergeBuilder":
        return self._with("whenMatchedUpdate", condition, values)

    def when_matched_update_all(self, condition: str | Sql | None = None) -> "MergeBuilder":
        return self._with("whenMatchedUpdateAll", condition)

    def when_matched_delete(self, condition: str | Sql | None = None) -> "MergeBuilder":
        return self._with("whenMatchedDelete", condition)

    def when_not_matched_insert(
        self, values: Mapping[str, Any], condition: str | Sql | None = None
    ) -> "MergeBuilder":
        return self._with("whenNotMatchedInsert", condition, values)

    def when_not_matched_insert_all(self, condition: str | Sql | None = None) -> "MergeBuilder":
        return self._with("whenNotMatchedInsertAll", condition)

    def when_not_matched_by_source_update(
        self, values: Mapping[str, Any], condition: str | Sql | None = None
    ) -> "MergeBuilder":
        return self._with("whenNotMatchedBySourceUpdate", condition, values)

    def when_not_matched_by_source_delete(self, condition: str | Sql | None = None) -> "MergeBuilder":
        return self._with("whenNotMatchedBySourceDelete", condition)

    def execute(self, **options: Unpack[WriteOptions]) -> WriteResult:
        """Runs the merge and commits it."""
        steps = [*self._steps, Step("execute", (Options(options),))]
        return as_result(WriteResult, self._connection.call(self._route, *steps))
