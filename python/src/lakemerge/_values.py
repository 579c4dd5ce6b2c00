"""Python's values as the engine's JSON, and back. What JSON lacks is an object whose "$" names its kind."""

import base64
import dataclasses
import functools
import math
import re
import typing
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from os import PathLike
from typing import Any, Protocol, TypeAlias, TypeVar, cast
from uuid import UUID

from .errors import InvalidInputError

_SAFE_INTEGERS = range(1 - 2**53, 2**53)

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Sql:
    """SQL, where a plain string would be data or a path."""

    text: str


def sql(text: str) -> Sql:
    """Marks an expression or a query. Its values go in `params`, for `?` or `$name`."""
    return Sql(text)


@dataclasses.dataclass(frozen=True)
class File:
    """A file, glob or folder, with the options for reading it."""

    options: Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Step:
    """A method of the library, and its arguments."""

    method: str
    args: tuple[Any, ...]


class Handle:
    """A lake, a catalog or a table, by the steps that lead to it. So it outlives an engine."""

    _route: tuple[Step, ...] = ()


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Source: TypeAlias = (
    ArrowStream
    | Iterable[ArrowStream]
    | Iterable[Mapping[str, Any]]
    | str
    | PathLike[str]
    | File
    | Sql
    | Handle
)
"""A frame, an iterable of frames or of dicts, a path, `file(…)`, a query in `sql(…)`, or another table."""

Version: TypeAlias = int | datetime | Mapping[str, Any]
"""A number, a moment, `{"snapshot_id": …}` or `{"tag": …}`."""


def tagged(kind: str, value: object) -> dict[str, Any]:
    return {"$": kind, "value": value}


def _moment(value: datetime) -> dict[str, Any] | None:
    # pandas has a missing moment, and nanoseconds.
    if value != value:
        return None
    kind = "timestamp" if value.utcoffset() is None else "timestamptz"
    return tagged(kind + ("_ns" if getattr(value, "nanosecond", 0) else ""), value.isoformat())


def _foreign(value: Any) -> Any:
    """Of NumPy, pandas or PyArrow."""
    import pyarrow

    if type(value).__name__ == "NAType":
        return None
    if type(value).__module__.partition(".")[0] in ("numpy", "pandas", "polars", "pyarrow"):
        is_list = hasattr(value, "__len__") and not isinstance(value, pyarrow.Scalar)
        try:
            own = pyarrow.array(value).to_pylist() if is_list else pyarrow.scalar(value).as_py()
        except (pyarrow.ArrowException, TypeError):
            own = value
        if type(own) is not type(value):
            return encode(own)
    raise InvalidInputError("INVALID_VALUE", f"A value of type {type(value).__name__} cannot be stored")


def encode(value: Any) -> Any:
    match value:
        case None | bool() | str():
            return value
        case int():
            return int(value) if int(value) in _SAFE_INTEGERS else tagged("int", str(int(value)))
        case float() if math.isfinite(value):
            # JavaScript would take 2.0 for an integer.
            return tagged("double", repr(float(value))) if value.is_integer() else value
        case float():
            return tagged("float", "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity")
        case bytes() | bytearray() | memoryview():
            return tagged("bytes", base64.b64encode(value).decode())
        case Decimal():
            return tagged("decimal", f"{value:f}")
        case datetime():
            return _moment(value)
        case date():
            return tagged("date", value.isoformat())
        case time() if value.tzinfo is None:
            return tagged("time", value.isoformat())
        case UUID():
            return tagged("uuid", str(value))
        case Sql():
            return tagged("sql", value.text)
        case Mapping():
            has_names = all(isinstance(key, str) for key in value)
            if has_names and "$" not in value:
                return {key: encode(item) for key, item in value.items()}
            return tagged("dict" if has_names else "map", [encode(entry) for entry in value.items()])
        case list() | tuple() | set() | frozenset() | range():
            return [encode(item) for item in value]
    return _foreign(value)


def revive(json: dict[str, Any]) -> Any:
    """For `json.loads`."""
    match json.get("$"):
        case "int":
            return int(json["value"])
        case "float":
            return float(json["value"])
        case "bytes":
            return base64.b64decode(json["value"])
        case "dict":
            pairs = [tuple(pair) for pair in json["value"]]
            return pairs if any(isinstance(key, list | dict) for key, _ in pairs) else dict(pairs)
    return json


@functools.cache
def _fields_of(kind: type) -> dict[str, tuple[str, Any]]:
    """By the library's name: the field, and its type."""
    hints = typing.get_type_hints(kind).items()
    return {re.sub("_(.)", lambda found: found[1].upper(), name): (name, hint) for name, hint in hints}


def _converted(hint: Any, value: Any) -> Any:
    if value is None:
        return None
    inner = typing.get_args(hint)
    if type(None) in inner:
        return _converted(inner[0], value)
    if typing.get_origin(hint) is list:
        return [_converted(inner[0], item) for item in value]
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return as_result(hint, value)
    return float(value) if hint is float else value


def as_result(kind: type[T], json: Mapping[str, Any]) -> T:
    fields = _fields_of(cast(type, kind))
    return kind(**{name: _converted(hint, json.get(key)) for key, (name, hint) in fields.items()})
