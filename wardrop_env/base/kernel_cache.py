"""numba's disk cache, made safe for edits, for processes side by side and for read-only images."""

import inspect
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import numba
from numba.core import caching
from numba.core.registry import cpu_target

from wardrop_env.base import sources

# numba's annotations do not cover its cache.
_caching: Any = caching
_config: Any = numba.config
_LOCATORS = _caching.CompileResultCacheImpl._locator_classes


class _FirstChoice:
    """`NUMBA_CACHE_DIR`, or else beside the source. numba passes over a folder that it cannot
    write to, though an image's builder may have filled it."""

    @staticmethod
    def from_function(function: Any, file: str) -> Any:
        return _LOCATORS[0 if _config.CACHE_DIR else 1](function, file)


class _Folders(_caching.CompileResultCacheImpl):
    _locator_classes: ClassVar = [*_LOCATORS, _FirstChoice]


class _Files:
    """One kernel's files in some folders, of which only the first is written to."""

    def __init__(self, folders: list[str], name: str, stamp: str) -> None:
        self._stamp = stamp
        self._indexes = [_caching.IndexDataCacheFile(each, name, stamp) for each in folders]
        for index in self._indexes:  # a stale index, whose types may be gone, is not unpickled
            index._version = index._version, stamp

    def save(self, key: Any, code: Any) -> None:
        self._indexes[0].save(key, (self._stamp, key, code))

    def load(self, key: Any) -> Any:
        """numba numbers its files without a lock, so one may hold what another process put there,
        or an older version. Each therefore says what it is."""
        for index in self._indexes:
            with suppress(OSError):
                if (stored := index.load(key)) and stored[:2] == (self._stamp, key):
                    return stored[2]
        return None

    def __bool__(self) -> bool:
        for index in self._indexes:
            with suppress(OSError):
                if index._load_index():
                    return True
        return False


class KernelCache(_caching.FunctionCache):
    """numba would stamp a kernel with its own file alone, and so miss a change to a helper or
    constant from another."""

    _impl_class = _Folders

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        first = _FirstChoice.from_function(function, inspect.getfile(function)).get_cache_path()
        folders = list(dict.fromkeys([self.cache_path, first]))
        stamp = sources.stamp(function.__module__)
        self._cache_file = _Files(folders, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):  # a full or read-only disk only costs the next process time
            super().save_overload(signature, code)


def holds(kernel: Any) -> bool:
    """Whether some code for `kernel` is on disk."""
    return bool(getattr(kernel._cache, "_cache_file", None))


def writable_folder(kernel: Any) -> Path | None:
    """Where the code of `kernel` is kept, if it can be."""
    folder = kernel._cache.cache_path
    return Path(folder) if folder and os.access(folder, os.W_OK) else None


def processor() -> str:
    """The processor that code is compiled for, and cached under."""
    return str(cpu_target.target_context.codegen().magic_tuple()[1])
