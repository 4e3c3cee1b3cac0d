from dataclasses import dataclass

import numpy as np

from wardrop_env.agents.compiled import CompiledRule, Round, Step
from wardrop_env.base import checks
from wardrop_env.base.arrays import Floats


@dataclass(frozen=True)
class Fixed(CompiledRule):
    """No learning: always the path with this index, or with `None` the starting strategy.

    Path 0 is the shortest at free flow. An index past a pair's last path wraps round.
    """

    path: int | None = 0

    feedback = "bandit"

    def __post_init__(self) -> None:
        if self.path is not None:
            checks.whole("path", self.path, least=0)

    def parameters(self) -> list[float]:
        return []

    def first(self, start: Floats) -> Floats:
        if self.path is None:
            return start
        paths = start.shape[1]
        return np.broadcast_to(np.eye(paths)[self.path % paths], start.shape)

    @staticmethod
    def kernel(strategy: Floats, state: Floats, seen: Round, parameters: Floats) -> None:
        return

    @staticmethod
    def reverse(step: Step, seen: Round, parameters: Floats) -> None:
        seen.path_costs[:] = 0.0
