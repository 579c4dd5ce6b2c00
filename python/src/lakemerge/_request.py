"""One call's arguments as JSON, and what the engine may ask for while it runs."""

import dataclasses
import itertools
import math
import os
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from numbers import Integral
from typing import Any

from . import results
from ._values import File, Handle, Sql, Step, as_result, encode, tagged
from .errors import InvalidInputError

_CALLBACKS = {"on_progress": results.Progress, "on_commit": results.CommitMark, "on_step": results.ScriptStep}


@dataclasses.dataclass(frozen=True)
class Options:
    values: Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Rows:
    source: Any


def absolute(location: str | os.PathLike[str]) -> str:
    """So that a table stays the same when the current folder changes."""
    text = os.fspath(location)
    return text if not text or ":/" in text else os.path.join(os.getcwd(), text)


def _is_frame(value: Any) -> bool:
    return hasattr(value, "__arrow_c_stream__")


_used: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
# The last few of those to which no weak reference can be made.
_used_and_held: deque[Any] = deque(maxlen=32)


def _use_once(source: Any) -> None:
    """What is left of an iterator is not the source: a sync would delete the rows that it lacks."""
    if not isinstance(source, Iterator) and not hasattr(source, "read_next_batch"):
        return
    if id(source) in _used or any(own is source for own in tuple(_used_and_held)):
        raise InvalidInputError(
            "INVALID_SOURCE",
            "The source is an iterator that has been given before. Give a new one, or a list",
        )
    try:
        _used[id(source)] = source
    except TypeError:
        _used_and_held.append(source)


def _row(row: Any) -> Any:
    """pandas' rows have NaN for a missing value of any type."""
    if isinstance(row, Mapping):
        row = {name: None if isinstance(own, float) and math.isnan(own) else own for name, own in row.items()}
    return encode(row)


class Request:
    def __init__(self, route: Iterable[Step], steps: Iterable[Step]) -> None:
        self.sources: list[Iterator[memoryview]] = []
        self.callbacks: list[Callable[[Any], object]] = []
        self._tables: list[Any] = []
        self.json = {"route": self._steps(route), "steps": self._steps(steps), "tables": self._tables}

    def _steps(self, steps: Iterable[Step]) -> list[Any]:
        return [[step.method, [self.argument(own) for own in step.args]] for step in steps]

    def argument(self, value: Any) -> Any:
        if isinstance(value, Options):
            return tagged("options", {name: self._option(name, own) for name, own in value.values.items()})
        return self._source(value.source) if isinstance(value, Rows) else encode(value)

    def _option(self, name: str, value: Any) -> Any:
        if name in _CALLBACKS and callable(value):
            self.callbacks.append(lambda json: value(as_result(_CALLBACKS[name], json)))
            return tagged("callback", len(self.callbacks) - 1)
        if name == "tables" and isinstance(value, Mapping):
            return tagged("dict", [[key, self._source(own)] for key, own in value.items()])
        if (
            name == "from_"
            and value is not None
            and not isinstance(value, Integral)
            and not (isinstance(value, Mapping) and {"snapshot_id", "tag", "timestamp"} & value.keys())
            and not hasattr(value, "isoformat")
        ):
            return self._source(value)
        if isinstance(value, timedelta):
            return f"{value // timedelta(milliseconds=1)}ms"
        if isinstance(value, float) and value.is_integer():
            return value
        return os.fspath(value) if isinstance(value, os.PathLike) else encode(value)

    def _frames(self, frames: Iterable[Any]) -> Any:
        from ._frames import pieces_of

        self.sources.append(pieces_of(frames))
        return tagged("source", len(self.sources) - 1)

    def _source(self, source: Any) -> Any:
        if isinstance(source, str | os.PathLike):
            return os.fspath(source)
        if isinstance(source, File):
            return self.argument(Options(source.options))
        if isinstance(source, Sql):
            return encode(source)
        if isinstance(source, Handle):
            self._tables.append(self._steps(source._route))
            return tagged("table", len(self._tables) - 1)
        _use_once(source)
        if _is_frame(source):
            return self._frames([source])
        if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes):
            raise InvalidInputError(
                "INVALID_SOURCE",
                f"A {type(source).__name__} is no source. Give a frame that has __arrow_c_stream__, "
                "a list of dicts, a path, a table or sql(…)"
                + (". Call its collect() first" if hasattr(source, "collect") else ""),
            )
        items = iter(source)
        first = list(itertools.islice(items, 1))
        every = itertools.chain(first, items)
        return self._frames(every) if first and _is_frame(first[0]) else [_row(row) for row in every]
