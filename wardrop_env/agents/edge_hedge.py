from dataclasses import dataclass
from typing import Any

import numpy as np

from wardrop_env.agents.rule import Decaying, Rule, Seen
from wardrop_env.base import checks
from wardrop_env.base.arrays import Floats
from wardrop_env.base.jit import kernel
from wardrop_env.base.simplex import softmax


@dataclass(frozen=True)
class EdgeHedge(Decaying, Rule):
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

    def update(self, strategy: Floats, state: Any, seen: Seen) -> tuple[Floats, Any]:
        estimates = np.full_like(seen.edge_costs, np.nan) if state is None else state
        costs = _estimate(estimates, seen.edge_costs, seen.incidence, self.smoothing, self.ceiling)
        costs *= self.rate * seen.t**-self.decay
        shares = np.subtract(np.log(np.maximum(strategy.T, 1e-300)), costs, order="C")
        softmax(shares, shares)
        return (shares + self.exploration / seen.t * (1 / len(shares) - shares)).T, estimates


@kernel
def _estimate(
    estimates: Floats, costs: Floats, incidence: Any, smoothing: float, ceiling: float
) -> Floats:
    """Update the edges' estimates in place, and return the (paths, players) sums of them."""
    players, paths, edges = incidence.shape
    known, sums = np.empty(edges), np.empty((paths, players))
    for i in range(players):
        for e in range(edges):
            old, new = estimates[i, e], ceiling if costs[i, e] > ceiling else costs[i, e]
            new = old if np.isnan(new) else new if np.isnan(old) else old + smoothing * (new - old)
            estimates[i, e], known[e] = new, 0.0 if np.isnan(new) else new
        for k in range(paths):
            total = 0.0
            for e in range(edges):
                total += known[e] * incidence[i, k, e]
            sums[k, i] = total
    return sums
