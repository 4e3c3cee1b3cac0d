"""The exact expected cost of an edge that each driver uses with some probability."""

from typing import Any

import numpy as np

from wardrop_env.base.arrays import Floats
from wardrop_env.costs import Cost

MOST_LOADS = 100_000


def expected_if_used(cost: Cost, weights: Floats, chances: Floats) -> Floats:
    """For each driver: the edge's expected cost, given that this driver is on it."""
    kinds, kind = np.unique(np.column_stack([weights, chances]), axis=0, return_inverse=True)
    expected = np.empty(len(kinds))
    for k in range(len(kinds)):  # drivers who are alike have the same answer
        others = np.arange(len(weights)) != np.argmax(kind == k)
        loads, odds = _distribution(weights[others], chances[others])
        expected[k] = odds @ cost(loads + kinds[k, 0])
    return expected[kind]


def _distribution(weights: Floats, chances: Floats) -> tuple[Floats, Floats]:
    """Every load that independent drivers can make, and its probability."""
    loads: Floats = np.zeros(1)
    odds: Any = np.ones(1)
    grain = 1e-13 * weights.sum()
    for weight, chance in zip(weights[chances != 0], chances[chances != 0], strict=True):
        both = np.concatenate([loads, loads + weight])
        _, first, same = np.unique(np.round(both / grain), return_index=True, return_inverse=True)
        loads = both[first]
        odds = np.bincount(same, np.concatenate([odds * (1 - chance), odds * chance]))
        if len(loads) > MOST_LOADS:
            raise ValueError(
                f"these drivers can put over {MOST_LOADS:,} different loads on one edge; exact "
                "expected costs need affine costs, fewer drivers or fewer different weights"
            )
    return loads, odds
