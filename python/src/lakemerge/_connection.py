"""Carries a lake's calls to its engine, and starts another if that has died."""

import contextlib
import os
import queue
import re
import threading
import weakref
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any

from . import errors
from ._engine import Engine, Inbox
from ._progress import ProgressLine
from ._request import Options, Request
from ._values import Step, revive

_TICK_SECONDS = 0.25
_READS = re.compile(r".*Batches|open.*|list.*|catalog|describe|history|verify|offsets|close|connect")


def _current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


def _failure_in(message: Mapping[str, Any]) -> errors.LakemergeError:
    error = message["error"]
    kind: type[errors.LakemergeError] = getattr(errors, error["name"], errors.LakemergeError)
    return kind(error["code"], error["message"])


def _death(engine: Engine, method: str) -> errors.LakemergeError:
    words = f"The engine ended with status {engine.wait()}"
    if _READS.fullmatch(method):
        return errors.StorageError("UNAVAILABLE", f"{words}. The next call starts another")
    return errors.CommitUnknownError(
        "COMMIT_UNKNOWN",
        f"{words} during a write, which may or may not be committed. Look at the table's history",
    )


def _settle(engine: Engine, inbox: Inbox, method: str, stop: BaseException) -> None:
    """Waits until an aborted call has deleted its files, and says so if it was too late."""
    while (item := inbox.get()) and "result" not in item[0] and "error" not in item[0]:
        pass
    failure = _death(engine, method) if item is None else _failure_in(item[0]) if "error" in item[0] else None
    if isinstance(failure, errors.CommitUnknownError):
        raise failure from stop
    if failure is None and not _READS.fullmatch(method):
        stop.add_note("lakemerge: the call had finished before it could be stopped, and is committed")


class Connection:
    def __init__(self, options: Mapping[str, Any], shows_progress: bool) -> None:
        self._options = Request((), ()).argument(Options(options))
        self._environment, self._folder = dict(os.environ), _current_folder()
        self._shows_progress = shows_progress
        self._lock = threading.Lock()
        self._engine: Engine | None = None
        self._has_session = False
        self._is_closed = False
        try:
            self.call(())
        except BaseException:
            self._stop()
            raise

    def call(self, route: Sequence[Step], *steps: Step) -> Any:
        conversation = self._converse(route, steps)
        try:
            while True:
                next(conversation)
        except StopIteration as end:
            return end.value

    def batches(self, route: Sequence[Step], step: Step) -> Iterator[Any]:
        yield from self._converse(route, [step])

    def close(self) -> None:
        """Waits for the calls under way."""
        try:
            if not self._is_closed and self._engine and self._engine.is_running:
                self.call((), Step("close", ()))
        finally:
            self._stop()

    def _stop(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._engine:
            self._engine.stop()
            self._engine.wait()

    def _running_engine(self) -> Engine:
        with self._lock:
            if self._is_closed:
                raise errors.InvalidInputError("CLOSED", "The lake is closed")
            if not (self._engine and self._engine.is_running):
                self._engine = Engine(revive, self._environment, self._folder)
                weakref.finalize(self, self._engine.stop)
                self._engine.send(
                    {"connect": {"options": self._options, "hasLostSession": self._has_session}}
                )
            return self._engine

    def _converse(self, route: Sequence[Step], steps: Sequence[Step]) -> Generator[Any, None, Any]:
        request, method = Request(route, steps), steps[-1].method if steps else "connect"
        engine = self._running_engine()
        number, inbox = engine.open()
        name = re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", method.removesuffix("Batches"))
        progress, rows = ProgressLine(name, self._shows_progress), 0
        message: dict[str, Any] | None = {}
        try:
            engine.send({"id": number, "call": {**request.json, "folder": _current_folder()}})
            while message is not None and "result" not in message and "error" not in message:
                progress.tick()
                try:
                    message, body = inbox.get(timeout=_TICK_SECONDS) or (None, bytearray())
                except queue.Empty:
                    continue
                match message:
                    case {"progress": text}:
                        progress.text = text
                    case {"pull": source}:
                        engine.send({"id": number, "answer": True}, next(request.sources[source], b""))
                    case {"callback": callback, "value": value}:
                        request.callbacks[callback](value)
                        engine.send({"id": number, "answer": True})
                    case {"batch": _}:
                        from ._frames import batch_of

                        batch = batch_of(body)
                        rows += batch.num_rows
                        progress.text = f"{rows:,} rows"
                        yield batch
                        engine.send({"id": number, "answer": True})
        except BaseException as stop:
            engine.send({"id": number, "abort": True})
            if message is not None and ("result" in message or "error" in message):
                inbox.put((message, bytearray()))
            if not isinstance(stop, GeneratorExit):
                _settle(engine, inbox, method, stop)
            raise
        finally:
            with contextlib.suppress(OSError, ValueError):
                progress.clear()
        if message is None:
            raise _death(engine, method)
        if "error" in message:
            raise _failure_in(message)
        self._has_session = message["hasSession"]
        return message["result"]
