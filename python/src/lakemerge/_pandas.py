"""A frame of pandas as Arrow. PyArrow gives a column of objects one type, and bends the values to it."""

from collections.abc import Mapping
from datetime import date, time
from typing import Any

import pyarrow


def _is_kept(given: Any, stored: Any) -> bool:
    if isinstance(stored, dict):
        same_keys = isinstance(given, Mapping) and given.keys() == stored.keys()
        return same_keys and all(_is_kept(given[key], own) for key, own in stored.items())
    if isinstance(stored, list):
        return all(map(_is_kept, given, stored))
    return not isinstance(stored, date | time) or hasattr(given, "dtype") or bool(given == stored)


def _check(name: object, objects: Any, column: Any) -> None:
    if not pyarrow.types.is_temporal(column.type) and not pyarrow.types.is_nested(column.type):
        return
    if set(map(type, objects)) <= {date, type(None)}:
        return
    for given, stored in zip(objects, column.to_pylist(), strict=True):
        if not _is_kept(given, stored):
            raise ValueError(
                f"the objects in column {name} are of different kinds, so {given!r:.80} would become "
                f"{stored!r:.80}. Give the column a dtype, or give frame.to_dict('records')"
            )


def table_from(frame: Any) -> Any:
    # An index without a name only numbers the rows.
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)[[*frame.columns, *levels]]
    table = pyarrow.Table.from_pandas(frame, preserve_index=False)
    for (name, objects), column in zip(frame.items(), table.columns, strict=True):
        if objects.dtype == object:
            _check(name, objects, column)
    return table
