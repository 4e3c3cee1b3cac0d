"""The process that `base/compiling.py` starts, to fill the cache on another core."""

import gc
import os
import sys
import threading


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.disable()

    from wardrop_env import agents, simulate
    from wardrop_env.base import compiling, interpreting

    # A tiny game shows which kernels a large one needs. The parent compiles them from the first
    # on, so this process begins with the last.
    simulate("braess", agents.Hedge(), 1)
    for kernel, arguments in reversed(interpreting.PUT_OFF.items()):
        with compiling.shared(kernel):
            kernel.compile(tuple(map(kernel.typeof_pyval, arguments)))
    os._exit(0)
