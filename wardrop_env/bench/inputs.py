"""The data files that a user's rule reads, so that a cell is not used once they have changed."""

import functools
import os
import sys
from collections.abc import Mapping
from typing import Any

from wardrop_env.bench.identity import is_installed, stamp

_NO_DATA = ".pyc", ".nbi", ".nbc"  # the caches of Python and numba
_SYSTEM = "/proc/", "/sys/"


@functools.cache
def watch() -> dict[str, list[int] | None]:
    """The stamp of each file that this process reads from now on, as it was when first opened.

    The record is never emptied, since a rule may keep what it read for its later cells.
    """
    read: dict[str, list[int] | None] = {}

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            path, flags = os.fsdecode(arguments[0]), arguments[2]
            written = flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
            ours = is_installed(path) or path.endswith(_NO_DATA) or path.startswith(_SYSTEM)
            if not (written or ours or path in read):
                read[path] = stamp(path)

    sys.addaudithook(hear)
    return read


def are_unchanged(read: Mapping[str, list[int] | None]) -> bool:
    return all(stamp(path) == then for path, then in read.items())
