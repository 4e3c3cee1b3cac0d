"""Refusing a request that cannot fit, before anything is allocated for it."""

from functools import cache

import psutil

_SMALL = 2**26  # bytes; not worth asking the system about


@cache
def _installed() -> int:
    return int(psutil.virtual_memory().total)


def limit() -> int:
    """The bytes that one request may take: 80% of the machine's memory, or of what is left
    under the process's address-space limit."""
    room = _installed()
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room = min(room, cap - process.memory_info().vms)
    return int(0.8 * room)


def require(size: float, what: str) -> None:
    """Raise a `ValueError` if `what`, which takes `size` bytes, is past the limit."""
    if size > _SMALL and size > (most := limit()):
        raise ValueError(
            f"{what} would need about {min(size, 10**30) / 1e9:,.1f} GB of memory, "
            f"but only {most / 1e9:,.1f} GB can be used here"
        )
