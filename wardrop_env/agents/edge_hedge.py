from dataclasses import dataclass

import numpy as np

from wardrop_env.agents.compiled import CompiledRule, Round, rate_now
from wardrop_env.agents.rule import Decaying
from wardrop_env.base import checks, simd
from wardrop_env.base.arrays import Floats
from wardrop_env.base.jit import flat
from wardrop_env.base.simplex import softmax


@dataclass(frozen=True)
class EdgeHedge(Decaying, CompiledRule):
    """Hedge on estimated edge costs, so that one trip teaches about every path that it overlaps.

    An edge's estimate c is 0 until it is first used, and then follows what is seen there:

        c' = c + smoothing · (min(cost, ceiling) - c)
        y(p) ∝ x(p) · exp(-η · Σ c'(e) over the edges of p)
        x' = y + exploration / t · (uniform - y)

    with η = rate · t^-decay. Without the ceiling and the exploration, one early jam would rule a
    path out for good. Needs semi-bandit feedback. György et al. (2007) sum edge estimates in this
    way; theirs are importance-weighted, and these trade bias for less variance.
    """

    smoothing: float = 0.5
    ceiling: float = 2.0
    exploration: float = 0.1

    feedback = "semi_bandit"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.positive("smoothing", self.smoothing, high=1.0)
        checks.positive("ceiling", self.ceiling)
        checks.number("exploration", self.exploration, high=1.0)

    @staticmethod
    def kernel(strategy: Floats, state: Floats, seen: Round, parameters: Floats) -> None:
        (paths, edges, players), rate = seen.incidence.shape, rate_now(seen, parameters)
        smoothing, ceiling, exploration = parameters[2], parameters[3], parameters[4] / seen.t
        entries, step = flat(strategy), np.empty(players)
        for i in range(len(entries)):
            entries[i] = simd.log(max(entries[i], 1e-300))
        for e in range(edges):
            for i in range(players):  # an estimate is NaN until its edge is first used
                old, cost = state[e, i], seen.edge_costs[e, i]
                cost = ceiling if cost > ceiling else cost
                new = cost if np.isnan(old) else old + smoothing * (cost - old)
                new = old if np.isnan(cost) else new
                state[e, i], step[i] = new, 0.0 if np.isnan(new) else rate * new
            for k in range(paths):
                for i in range(players):
                    lowered = strategy[k, i] - step[i]
                    strategy[k, i] = lowered if seen.incidence[k, e, i] else strategy[k, i]
        softmax(strategy, strategy)
        for i in range(len(entries)):
            entries[i] += exploration * (1 / paths - entries[i])
