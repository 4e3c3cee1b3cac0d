"""Running a kernel as plain Python, so that a tiny game need not wait for the compiler.

It is the same function, and gives the same bits. Only the names that mean something to numba alone
are bound anew.
"""

import math
import time
from collections.abc import Callable
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import extending

from wardrop_env.base import compiling, kernel_cache

MOST_ENTRIES = 6000  # in all arguments of a call
PATIENCE = 0.5  # seconds that one kernel may spend so, which is less than compiling it takes

STAND_INS: dict[Any, Any] = {}  # for intrinsics, which have no Python of their own
PUT_OFF: dict[Any, tuple[Any, ...]] = {}  # each kernel that ran as Python, and its first arguments


def until_worth_compiling(kernel: Any) -> Any:
    """Let a compiled function run as Python while its input is tiny and no cache holds it."""
    compile_for, spent = kernel._compile_for_args, 0.0

    def interpret(*arguments: Any) -> Any:
        nonlocal spent
        began = time.perf_counter()
        with np.errstate(all="ignore"):  # as in kernels, integers wrap and floats overflow
            result = _plain(kernel)(*arguments)
        spent += time.perf_counter() - began
        return result

    def choose(*arguments: Any) -> Callable[..., Any]:
        """numba asks this when it has no code for the arguments, and calls what it returns."""
        if not spent and kernel_cache.holds(kernel):
            return compile_for(*arguments)
        if spent >= PATIENCE or _entries(arguments) > MOST_ENTRIES:
            with compiling.shared(kernel):
                return compile_for(*arguments)
        PUT_OFF.setdefault(kernel, arguments)
        return interpret

    kernel._compile_for_args = choose
    return kernel


def _entries(value: Any) -> int:
    return sum(map(_entries, value)) if isinstance(value, tuple) else getattr(value, "size", 1)


def _plain(value: Any) -> Any:
    if isinstance(value, ModuleType) and value.__name__.startswith("wardrop_env."):
        return _PlainModule(value)
    if isinstance(value, extending._Intrinsic):
        return STAND_INS[value]
    return _as_python(value.py_func) if extending.is_jitted(value) else value


@cache
def _as_python(function: FunctionType) -> FunctionType:
    known = function.__globals__
    names = {name: _plain(known[name]) for name in function.__code__.co_names if name in known}
    return FunctionType(function.__code__, names, function.__name__)


class _PlainModule:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _plain(getattr(self._module, name))


def window(array: np.ndarray, start: int, shape: tuple[int, ...]) -> np.ndarray:
    return array.reshape(-1)[start : start + math.prod(shape)].reshape(shape)


def atomic(operation: str, array: np.ndarray, index: int, value: int) -> int:
    """Tiny input is never shared among threads."""
    old = array[index]
    array[index] = {"read": old, "add": old + value, "max": max(old, value)}[operation]
    return old
