"""From a new process to a first result, with and without numba's cache."""

import os
import tempfile

import numpy as np
from harness import duration, in_a_process, row, table

SIMULATE = "import wardrop_env as w; w.simulate('{}', w.agents.Hedge(), 1)"
STEP = (
    "from wardrop_env import routing_v0 as r; e = r.parallel_env(drivers=20); e.reset(); "
    "e.step(dict.fromkeys(e.agents, 0))"
)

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

    table("a new process", "first ever, compiling", "from then on", "peak memory")
    for name, code in {
        "a round of `simulate` on `braess`": SIMULATE.format("braess"),
        "a step of `parallel_env` on `braess`": STEP,
        "`chicago_sketch`, from its files to its first round": SIMULATE.format("chicago_sketch"),
    }.items():
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            cold, warm = (in_a_process("-c", code, env=environment) for _ in range(2))
        row(name, duration(cold[0]), duration(warm[0]), f"{max(cold[1], warm[1]) / 1e9:.2f} GB")
