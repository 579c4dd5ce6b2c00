"""Shows how a long call stands: on one line of a terminal or a notebook, or else in the log."""

import logging
import sys
import threading
import time

_SHOWN_AFTER_SECONDS = 1
_LOGGED_EVERY_SECONDS = 10

_logger = logging.getLogger("lakemerge")


def _has_screen() -> bool:
    is_interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return is_interactive and threading.current_thread() is threading.main_thread()


class ProgressLine:
    def __init__(self, name: str, is_wanted: bool) -> None:
        self.text = "working"
        self._name = name
        self._is_wanted = is_wanted
        self._start = self._shown_at = time.monotonic()
        self._width = 0

    def tick(self) -> None:
        now = time.monotonic()
        if not self._is_wanted or now - self._shown_at < _SHOWN_AFTER_SECONDS:
            return
        line = f"{self._name}: {self.text} ({now - self._start:.0f} s)"
        if _has_screen():
            print(f"\r{line:{self._width}}", end="", file=sys.stderr, flush=True)
            self._width, self._shown_at = len(line), now
        elif now - self._shown_at >= _LOGGED_EVERY_SECONDS:
            _logger.info("%s", line)
            self._shown_at = now

    def clear(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = 0
