from dataclasses import dataclass
from typing import Any

import numpy as np

from wardrop_env.agents.hedge import Hedge
from wardrop_env.agents.rule import Decaying, Rule, Seen
from wardrop_env.base import checks
from wardrop_env.base.arrays import Floats
from wardrop_env.base.jit import kernel
from wardrop_env.base.simplex import softmax


@dataclass(frozen=True)
class EdgeHedge(Decaying, Rule):
    """Hedge on estimated edge costs, so that one trip teaches about every path that it overlaps.

    An edge's estimate c is 0 until it is first used, and then follows what is seen there:

        c' = c + smoothing · (cost - c),    x'(p) ∝ x(p) · exp(-η · Σ c'(e) over the edges of p)

    with η = rate · t^-decay. Needs semi-bandit feedback. György et al. (2007) sum edge estimates
    in this way; theirs are importance-weighted, and these trade bias for less variance.
    """

    smoothing: float = 0.5

    feedback = "semi_bandit"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.positive("smoothing", self.smoothing, high=1.0)

    def init(self, strategy: Floats) -> Any:
        return np.ascontiguousarray(Hedge().init(strategy).T), None

    def update(self, strategy: Floats, state: Any, seen: Seen) -> tuple[Floats, Any]:
        logits, estimates = state
        if estimates is None:
            estimates = np.full_like(seen.edge_costs, np.nan)
        shares, rate = np.empty_like(logits), self.rate * seen.t**-self.decay
        _estimate(logits, estimates, seen.edge_costs, seen.incidence, rate, self.smoothing)
        softmax(logits, shares)
        return shares.T, (logits, estimates)


@kernel
def _estimate(
    logits: Floats, estimates: Floats, costs: Floats, incidence: Any, rate: float, smoothing: float
) -> None:
    players, paths, edges = incidence.shape
    known = np.empty(edges)
    for i in range(players):
        for e in range(edges):
            old, new = estimates[i, e], costs[i, e]
            new = old if np.isnan(new) else new if np.isnan(old) else old + smoothing * (new - old)
            estimates[i, e], known[e] = new, 0.0 if np.isnan(new) else new
        for k in range(paths):
            total = 0.0
            for e in range(edges):
                total += known[e] * incidence[i, k, e]
            logits[k, i] -= rate * total
