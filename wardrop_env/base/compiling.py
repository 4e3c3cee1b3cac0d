"""What goes on while our kernels compile: a notice, a pause in collecting garbage, and a second
process that compiles ahead."""

import atexit
import gc
import multiprocessing
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from wardrop_env.base import kernel_cache, progress, threads

_HELPER = "wardrop_env.cli.compile_ahead"
_LONGEST_WAIT = 30  # seconds, for a process that may have been suspended

_unhelped = threading.Lock()  # the first thread to ask for help takes it for good


class _Listener(event.Listener):
    """numba calls it under its global lock, and never for code that it loads from the cache."""

    def __init__(self) -> None:
        self._pausing: Any = None
        self._told = False

    def on_start(self, event: Any) -> None:
        kernel = event.data["dispatcher"]
        if not isinstance(getattr(kernel, "_cache", None), kernel_cache.KernelCache):
            return
        if not self._told and not multiprocessing.parent_process():
            self._told, kept = True, kernel_cache.writable_folder(kernel)
            later = "later runs will start faster" if kept else "no folder can keep the result"
            progress.tell(f"wardrop: compiling for this machine; {later}")
        if gc.isenabled():  # it would go through the compiler's objects again and again
            self._pausing = event.data
            gc.disable()

    def on_end(self, event: Any) -> None:
        if event.data is self._pausing:
            self._pausing = None
            gc.enable()


def listen() -> None:
    event.register("numba:compile", _Listener())


@contextmanager
def shared(kernel: Any) -> Iterator[None]:
    """Share the work of compiling with other processes: start one that compiles ahead, and wait
    for any that is at work on `kernel`, whose code is then in the cache."""
    with ExitStack() as held:
        if folder := kernel_cache.writable_folder(kernel):
            if _unhelped.acquire(blocking=False):
                _start_helper(folder)
            name = f"{kernel.__module__}.{kernel.__name__}"
            held.enter_context(_lock(folder / f"{name}.lock", _LONGEST_WAIT) or ExitStack())
        yield


def _lock(file: Path, seconds: float) -> ExitStack | None:
    """A lock that is held until it is closed, or `None` if it was not to be had in time."""
    import filelock

    with suppress(OSError, NotImplementedError):  # the latter where a disk knows no locks
        held = ExitStack()
        held.enter_context(filelock.FileLock(file, seconds, thread_local=False))
        return held
    return None


def _start_helper(folder: Path) -> None:
    """numba compiles one function at a time, so a second core takes a second process. One serves
    all who share a cache, and whatever it fails to compile is compiled here."""
    python = sys.executable or ""  # in a frozen or embedding program, that program itself
    if threads.count() < 2 or not Path(python).name.lower().startswith("python"):
        return
    if not (lock := _lock(folder / "helper.lock", 0)):
        return
    ours = str(Path(__file__).parents[2])
    settings = {
        "PYTHONPATH": os.pathsep.join(str(entry) or ours for entry in sys.path),
        "NUMBA_CACHE_DIR": str(vars(numba.config)["CACHE_DIR"]),
        "WARDROP_THREADS": "1",
    }
    try:
        helper = subprocess.Popen(
            [python, "-P", "-m", _HELPER],
            stdin=subprocess.PIPE,  # it ends when this closes, even if we are killed
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | settings,
        )
    except OSError:
        lock.close()
        return

    def see_out() -> None:
        with lock, helper:
            helper.wait()

    (watcher := threading.Thread(target=see_out, daemon=True)).start()
    atexit.register(watcher.join)
    atexit.register(helper.kill)
