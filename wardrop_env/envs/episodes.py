"""Which episode comes next, and whether one is under way."""

from collections.abc import Sequence

from wardrop_env.base import random
from wardrop_env.base.arrays import Keys


class Episodes:
    """Counts the episodes since the last seed. No seed is drawn before the first reset, so
    environments that were cloned by pickling do not share their noise."""

    def __init__(self, runs: Sequence[int]) -> None:
        self.runs, self.number, self.live = runs, 0, False
        self.seed: int | None = None

    def begin(self, seed: int | None) -> Keys:
        if seed is not None or self.seed is None:
            self.seed, self.number = random.resolve_seed(seed), 0
        else:
            self.number += 1
        self.live = True
        return random.stream_keys(self.seed, self.runs, self.number)

    def check_live(self) -> None:
        if not self.live:
            when = "before reset()" if self.seed is None else "after the episode ended"
            raise ValueError(f"step() was called {when}; call reset() first")
