"""Between paths and edges: players `deposit` flow on paths, and `withdraw` their costs.

Arrays have the runs last, so the inner loops vectorise across runs.
"""

from typing import NamedTuple

import numpy as np

from wardrop_env.base.arrays import Floats, Indices
from wardrop_env.base.jit import inline, int64, lean, light, window
from wardrop_env.model import Game


class Slots(NamedTuple):
    """Places where flow enters the network: each is one path of one or more players."""

    loaded: Indices  # (slots, 2) the rows of the path's two segments in `Roads.loads`
    felt: Indices  # (slots, 2) their rows in `Roads.felt`
    weights: Floats  # (slots,) the flow of one unit of share
    scales: Floats  # (slots,) the factor on the cost that is seen


def path_costs(game: Game, edge_costs: Floats) -> Floats:
    """(edges, n) values as (paths, n) sums along each path of the game."""
    joins, halves = game.segments
    values = np.zeros((len(edge_costs) + 1 + len(joins), edge_costs.shape[1]))
    values[: len(edge_costs)] = edge_costs
    add_up(joins, values)
    return values[halves[:-1, 0]] + values[halves[:-1, 1]]


def edge_flows(game: Game, path_flows: Floats) -> Floats:
    """(paths, n) flows as (edges, n) flows."""
    joins, halves = game.segments
    values = np.zeros((len(game.edges) + 1 + len(joins), path_flows.shape[1]))
    ones = np.ones(len(path_flows))
    deposit(values, Slots(halves, halves, ones, ones), np.ascontiguousarray(path_flows))
    push_down(joins, values)
    return values[: len(game.edges)]


# Each stage is written for any number of runs, and called with a constant 1 for a single run,
# which lets the compiler drop the inner loop.


@light
@lean
def deposit(loads: Floats, slots: Slots, shares: Floats) -> None:
    """Add the flow of `shares`, of shape (slots, runs), to the coming round."""
    if loads.shape[1] == 1:
        _deposit(
            window(loads, 0, (len(loads), 1)), slots, window(shares, 0, (len(shares), 1)), int64(1)
        )
    else:
        _deposit(loads, slots, shares, loads.shape[1])


@inline
def _deposit(loads: Floats, slots: Slots, shares: Floats, runs: int) -> None:
    for slot in range(len(shares)):
        a, b, weight = slots.loaded[slot, 0], slots.loaded[slot, 1], slots.weights[slot]
        for r in range(runs):
            flow = weight * shares[slot, r]
            loads[a, r] += flow
            loads[b, r] += flow


@lean
def withdraw(felt: Floats, slots: Slots, costs: Floats, start: int, stop: int) -> None:
    """Write what a range of slots sees into `costs`, of shape (slots, runs)."""
    if felt.shape[1] == 1:
        single = window(felt, 0, (len(felt), 1))
        _withdraw(single, slots, window(costs, 0, (len(costs), 1)), start, stop, int64(1))
    else:
        _withdraw(felt, slots, costs, start, stop, felt.shape[1])


@inline
def _withdraw(felt: Floats, slots: Slots, costs: Floats, start: int, stop: int, runs: int) -> None:
    for slot in range(np.uint64(start), np.uint64(stop)):
        a, b, scale = slots.felt[slot, 0], slots.felt[slot, 1], slots.scales[slot]
        for r in range(runs):
            costs[slot, r] = (felt[a, r] + felt[b, r]) * scale


@light
@lean
def push_down(joins: Indices, values: Floats) -> None:
    """Add what is on each joined segment to the edges that it is made of."""
    if values.shape[1] == 1:
        _push_down(joins, window(values, 0, (len(values), 1)), int64(1))
    else:
        _push_down(joins, values, values.shape[1])


@inline
def _push_down(joins: Indices, values: Floats, runs: int) -> None:
    for i in range(len(joins)):
        join, segment = np.uint64(len(joins) - 1 - i), np.uint64(len(values) - 1 - i)
        a, b = joins[join, 0], joins[join, 1]
        for r in range(runs):
            value = values[segment, r]
            values[a, r] += value
            values[b, r] += value


@light
@lean
def add_up(joins: Indices, values: Floats) -> None:
    """Give each joined segment the sum of its edges' values."""
    if values.shape[1] == 1:
        _add_up(joins, window(values, 0, (len(values), 1)), int64(1))
    else:
        _add_up(joins, values, values.shape[1])


@inline
def _add_up(joins: Indices, values: Floats, runs: int) -> None:
    for join in range(len(joins)):
        a, b, segment = joins[join, 0], joins[join, 1], np.uint64(len(values) - len(joins) + join)
        for r in range(runs):
            values[segment, r] = values[a, r] + values[b, r]
