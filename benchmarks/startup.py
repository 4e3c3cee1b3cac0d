"""From a new process to a first result, with and without numba's cache.

Given the path of another checkout, such as one of the last release, it times that one's first
calls too, taking turns.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import duration, in_a_process, row, table

SIMULATE = "import wardrop_env as w; w.simulate('{}', w.agents.Hedge(), 1)"
STEP = (
    "from wardrop_env import routing_v0 as r; e = r.parallel_env(drivers=20); e.reset(); "
    "e.step(dict.fromkeys(e.agents, 0))"
)
FIRST_CALLS = {  # each with the most that it may take of version 0.1.0's time
    "a round of `simulate` on `braess`": (SIMULATE.format("braess"), None),
    "a step of `parallel_env` on `braess`": (STEP, 0.3),
    "`chicago_sketch`, from its files to its first round": (SIMULATE.format("chicago_sketch"), 0.6),
}


def cold_and_warm(code, checkout):
    """The seconds of a first and of a second process, and the peak bytes of either."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(checkout)}
        cold, warm = (in_a_process("-c", code, env=environment, cwd=checkout) for _ in range(2))
    return cold[0], warm[0], max(cold[1], warm[1])


if __name__ == "__main__":
    imports = {
        "import gymnasium, pettingzoo, networkx": ["-c", "import gymnasium, pettingzoo, networkx"],
        "import wardrop_env": ["-c", "import wardrop_env"],
        "wardrop --help": ["-m", "wardrop_env", "--help"],
    }
    turns = [[in_a_process(*command)[0] for command in imports.values()] for _ in range(11)]
    times = np.median(turns, axis=0)
    table("command", "time", "times the first (target: at most 1.5)")
    for name, seconds in zip(imports, times, strict=True):
        row(f"`{name}`", duration(seconds), f"{seconds / times[0]:.2f}")

    checkouts = [Path(__file__).resolve().parents[1], *(Path(p).resolve() for p in sys.argv[1:2])]
    beside = ["first ever in the other checkout", "ratio", "target"] * (len(checkouts) - 1)
    table("a new process", "first ever, compiling", "from then on", "peak memory", *beside)
    for name, (code, target) in FIRST_CALLS.items():
        turns = [[cold_and_warm(code, own) for own in checkouts] for _ in range(3 if beside else 1)]
        (cold, warm, memory), *others = np.median(turns, axis=0)
        cells = [duration(cold), duration(warm), f"{memory / 1e9:.2f} GB"]
        for theirs, *_ in others:
            goal = f"{target:.0%}{' MISSED' * int(cold > target * theirs)}" if target else ""
            cells += [duration(theirs), f"{cold / theirs:.0%}", goal]
        row(name, *cells)
