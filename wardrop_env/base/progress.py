"""A progress bar that appears only on a terminal, and only once work has taken a while."""

import shutil
import sys
from typing import Any, Self

_DELAY = 0.5  # seconds
_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


def new_bar(label: str, total: float, **options: Any) -> Any:
    """A tqdm bar. It is told its size, since on a terminal that reports none it would hide."""
    from tqdm import tqdm

    columns, rows = shutil.get_terminal_size()
    return tqdm(desc=label, total=total, leave=False, ncols=columns - 1, nrows=rows, **options)


def on_a_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def tell(line: str) -> None:
    """Say something on a terminal, above any bar."""
    if on_a_terminal():
        from tqdm import tqdm

        tqdm.write(line, file=sys.stderr)


class Progress:
    """A context manager; call `update` with the amount done so far."""

    def __init__(self, label: str, total: float) -> None:
        self._label, self._total = label, total
        self._bar: Any = None

    def __enter__(self) -> Self:
        if on_a_terminal():  # elsewhere, tqdm is not even imported
            self._bar = new_bar(self._label, self._total, delay=_DELAY, bar_format=_FORMAT)
        return self

    def update(self, done: float) -> None:
        if self._bar is not None:
            self._bar.update(max(0, min(done, self._total) - self._bar.n))

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()
