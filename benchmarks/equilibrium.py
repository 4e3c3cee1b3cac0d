"""The equilibrium to a gap of 1e-12, against pytraf. Neither side's time includes reading files."""

from functools import partial

import numpy as np
import pytraf
from harness import race, ratio, ratios

import wardrop_env as wardrop


def ours(game):
    game.solved.clear()
    return wardrop.equilibrium(game)


def theirs(game):
    free_flow, capacity, b, power, fixed = np.array(
        [(c.free_flow, c.capacity, c.b, c.power, c.fixed) for c in game.costs]
    ).T.copy()
    number = np.array(game.nodes) - 1  # the file's own numbering, as pytraf's reader gives it
    zones = np.zeros(number.max() + 1, dtype=bool)
    zones[number] = ~game.graph.through
    ends = number[game.graph.tails], number[game.graph.heads]
    network = pytraf.Network(
        len(zones), *ends, free_flow, capacity, b=b, power=power, is_centroid=zones
    )
    pairs = number[game.ends.origins], number[game.ends.destinations]
    demand = pytraf.Demand(len(zones), *pairs, game.demand.copy())
    trips = pytraf.TrafficClass(demand, extra_link_cost=fixed) if fixed.any() else demand
    return partial(network.assign, trips, gap=1e-12, max_iter=100_000)


if __name__ == "__main__":
    ratios()
    for name, target in {"sioux_falls": 3, "anaheim": 25, "chicago_sketch": 25}.items():
        game = wardrop.load(name)
        repeats = 15 if len(game.pairs) < 10_000 else 3
        times, (solution, result) = race(partial(ours, game), theirs(game), repeats=repeats)
        assert result.converged
        potential = game.table.at(result.links.flow)[2].sum()
        np.testing.assert_allclose(potential, solution.potential, rtol=1e-10)
        ratio(f"equilibrium, `{name}`", times[0], "pytraf", times[1], target)
