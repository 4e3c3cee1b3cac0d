"""A progress bar that appears only on a terminal, and only once work has taken a while."""

import sys
import time
from typing import Any, Self

_DELAY = 0.5  # seconds


class Progress:
    """A context manager; call `update` with the amount done so far."""

    _showing = False  # nested work, such as a solve inside a sweep, leaves the outer bar alone

    def __init__(self, label: str, total: float) -> None:
        self._label, self.total = label, total
        self._bar: Any = None

    def __enter__(self) -> Self:
        self._began = time.monotonic()
        self._wanted = not Progress._showing and sys.stderr is not None and sys.stderr.isatty()
        Progress._showing |= self._wanted
        return self

    def update(self, done: float) -> None:
        if not self._wanted or time.monotonic() - self._began < _DELAY:
            return
        if self._bar is None:
            from rich import console, progress

            self._bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            self._task = self._bar.add_task(self._label, total=self.total)
            self._bar.start()
        self._bar.update(self._task, completed=done)

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.stop()
        if self._wanted:
            Progress._showing = False
