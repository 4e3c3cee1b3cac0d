from dataclasses import dataclass

import numpy as np

from wardrop_env.agents.compiled import CompiledRule, Round, rate_now
from wardrop_env.agents.rule import Decaying
from wardrop_env.base.arrays import Floats
from wardrop_env.base.simplex import softmax


@dataclass(frozen=True)
class Hedge(Decaying, CompiledRule):
    """Exponential weights (Freund and Schapire, 1997), with η = rate · t^-decay:

        x'(p) ∝ x(p) · exp(-η · cost(p))

    Needs full feedback. The state is log x, so a share that underflows can still come back.
    """

    def init(self, strategy: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(strategy)

    @staticmethod
    def kernel(strategy: Floats, state: Floats, seen: Round, parameters: Floats) -> None:
        rate = rate_now(seen, parameters)
        for k in range(len(strategy)):
            for i in range(strategy.shape[1]):
                state[k, i] -= rate * seen.path_costs[k, i]
        softmax(state, strategy)
