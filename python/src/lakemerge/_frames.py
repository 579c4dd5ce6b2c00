"""Frames as Arrow's IPC streams, and back."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow

from .errors import InvalidInputError

_PIECE_ROWS = 65_536
_PIECE_BYTES = 2**22


def _reader_of(frame: Any) -> Any:
    library = {kind.__module__.partition(".")[0] for kind in type(frame).__mro__}
    try:
        if "pandas" in library and hasattr(frame, "columns"):
            from ._pandas import table_from

            frame = table_from(frame)
        elif "polars" in library:
            for name, kind in getattr(frame, "schema", {}).items():
                # Arrow would get their addresses.
                if "Object" in re.sub("'.*?'", "", repr(kind)):
                    raise TypeError(f"column {name} holds Python objects. Convert it to a type of Polars")
            # Its own layout of strings cannot be cut into pieces.
            frame = frame.to_arrow()
        return (
            frame
            if isinstance(frame, pyarrow.RecordBatchReader)
            else pyarrow.RecordBatchReader.from_stream(frame)
        )
    except (pyarrow.ArrowException, OverflowError, TypeError, ValueError) as error:
        words = "; ".join(map(str, error.args))
        raise InvalidInputError("INVALID_SOURCE", f"The source is no table of Arrow: {words}") from error


def _stream_of(schema: Any, batches: list[Any]) -> memoryview:
    sink = pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return memoryview(sink.getvalue()).cast("B")


def pieces_of(frames: Iterable[Any]) -> Iterator[memoryview]:
    """Streams of a few megabytes each. A frame without rows still gives one, for its columns."""
    for frame in frames:
        reader = _reader_of(frame)
        # Each slice of a view would carry all the strings.
        may_slice = "_view" not in str(reader.schema.types)
        held: list[Any] = []
        size = 0
        for batch in reader:
            step = _PIECE_ROWS if may_slice else max(1, batch.num_rows)
            for start in range(0, batch.num_rows, step):
                if size >= _PIECE_BYTES:
                    yield _stream_of(reader.schema, held)
                    held, size = [], 0
                held.append(batch.slice(start, step))
                size += held[-1].nbytes if may_slice else batch.get_total_buffer_size()
        yield _stream_of(reader.schema, held)


def batch_of(stream: bytearray) -> Any:
    return pyarrow.ipc.open_stream(pyarrow.py_buffer(stream)).read_next_batch()


def table_of(batches: Iterable[Any]) -> Any:
    return pyarrow.Table.from_batches(list(batches))


def reader_of(batches: Iterator[Any]) -> Any:
    """Waits for the first batch, which has the columns."""
    first = [next(batches)]
    schema = first[0].schema

    def rest() -> Iterator[Any]:
        yield first.pop()
        yield from batches

    return pyarrow.RecordBatchReader.from_batches(schema, rest())
