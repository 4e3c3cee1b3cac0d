"""Updating a block whose rule is not compiled, from the feedback that `learning.learn` left."""

from typing import Any

import numpy as np

from wardrop_env.agents.rule import Seen, checked_update
from wardrop_env.base.arrays import Floats
from wardrop_env.world import learning
from wardrop_env.world.blocks import Kind
from wardrop_env.world.learning import Blocks, Habits
from wardrop_env.world.own_edges import edge_costs


class PythonBlock:
    """The one block of `kind`, as views with a row for each lane. In a small game, making them
    takes as long as an update, so they serve for many rounds."""

    def __init__(self, kind: Kind, blocks: Blocks, habits: Habits, felt: Floats) -> None:
        self.rule, self.number = kind.rule, kind.blocks.start
        self._lag = int(habits.lags[kind.group])
        self._strategy, cost = learning.views_of(blocks, habits, self.number)
        here, beyond = blocks.table[self.number : self.number + 2].tolist()
        lanes = slice(here[learning.LANE_AT], beyond[learning.LANE_AT])
        slots = slice(here[learning.SLOT_AT], beyond[learning.SLOT_AT])
        self._cost, self._keys = cost[:, 0], habits.keys[lanes]
        self._costs = habits.costs[slots].reshape(kind.paths, -1).T
        self._drivers = (habits.choices[lanes], blocks.columns[lanes]) if blocks.drivers else None
        self._sight, self._at, self._felt = blocks.sight, lanes.start, felt
        shape, at = (kind.paths, here[learning.EDGES], len(cost)), here[learning.INCIDENCE_AT]
        incidence = blocks.incidence[at : beyond[learning.INCIDENCE_AT]]
        self._incidence = incidence.reshape(shape).transpose(2, 0, 1)

    def update(self, state: Any, t: int) -> Any:
        """Update the strategy after round t, and return the next state. The rule gets copies,
        which it may change or keep."""
        rule, strategy, choice, path_costs, edges = self.rule, self._strategy, None, None, None
        if self._drivers:
            choice = self._drivers[0].astype(np.int64)
            played = (np.arange(strategy.shape[1])[:, None] == choice).T.astype(np.float64)
            if rule.feedback == "full":
                path_costs = self._costs.T.take(self._drivers[1], axis=1).T
        else:
            played, path_costs = strategy.copy("F"), self._costs.copy("F")
        if self._sight and (count := self._incidence.shape[2]):
            edges = edge_costs(self._sight, self._at, played, self._felt, count), self._incidence
        cost = self._cost.copy()
        seen = Seen.by(rule, t + self._lag, self._keys, played, choice, cost, path_costs, edges)
        return checked_update(rule, strategy.copy("F"), state, seen, strategy)
