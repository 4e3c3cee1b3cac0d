"""Calling one kernel many times from Python.

In every call, numba works out the type of each argument. For tuples of some dozens of arrays, that
takes ten times as long as the rest of the call, and as long as a round of a small game.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba._dispatcher import compute_fingerprint

_CODE: dict[tuple[Any, bytes], Any] = {}


def code_for(kernel: Any, *arguments: Any) -> Callable[..., Any]:
    """What `kernel` runs for these arguments, or itself until that is compiled. Call it only with
    arguments of exactly the same types, since nothing checks them any more."""
    key = kernel, compute_fingerprint(arguments)
    if key not in _CODE and (compiled := kernel.overloads.get(tuple(map(numba.typeof, arguments)))):
        _CODE[key] = compiled.entry_point
    return _CODE.get(key, kernel)
