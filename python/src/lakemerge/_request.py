"""One call's arguments as JSON, and what the engine may ask for while it runs."""

import dataclasses
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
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
            and not isinstance(value, int | Mapping)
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
        if _is_frame(source):
            return self._frames([source])
        if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes):
            raise InvalidInputError(
                "INVALID_SOURCE",
                f"A {type(source).__name__} is no source. Give a frame that has __arrow_c_stream__, "
                "a list of dicts, a path, a table or sql(…)",
            )
        items = iter(source)
        first = list(itertools.islice(items, 1))
        every = itertools.chain(first, items)
        return self._frames(every) if first and _is_frame(first[0]) else [encode(row) for row in every]
