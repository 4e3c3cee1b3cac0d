"""Equalising path costs on a given set of paths, one pair at a time."""

from typing import NamedTuple

import numpy as np

from wardrop_env.base.arrays import Floats, Indices, Ints
from wardrop_env.base.jit import inner, int64, kernel, lean, light, view, window
from wardrop_env.costs.table import CostTable, evaluate
from wardrop_env.model.paths import PathSet

_ROUNDING = 4e-16


class _State(NamedTuple):
    table: CostTable
    paths: PathSet  # without the edges that all of a pair's paths share
    fees: Floats  # (paths,) what each costs beyond the time on its edges
    path_flows: Floats
    loads: Floats
    costs: Floats
    slopes: Floats
    marks: Ints  # (edges,) zero between uses
    changed: Indices  # the edges that one shift changes


def without_shared(paths: PathSet, edge_count: int) -> PathSet:
    """Drop the edges that all of a pair's paths share, since no shift changes their flow."""
    start, edges = np.zeros_like(paths.start), np.empty_like(paths.edges)
    _strip(paths, np.zeros(edge_count, dtype=np.int64), start, edges)
    return PathSet(paths.first, start, edges)


@light
@lean
def _strip(paths: PathSet, uses: Ints, start: Ints, edges: Indices) -> None:
    end = 0
    for pair in range(len(paths.first) - 1):
        first, beyond = paths.first[pair], paths.first[pair + 1]
        if beyond - first == 1:
            start[beyond] = end
            continue
        own = paths.edges[paths.start[first] : paths.start[beyond]]
        for edge in own:
            uses[edge] += 1
        for path in range(first, beyond):
            for edge in paths.edges[paths.start[path] : paths.start[path + 1]]:
                edges[end] = edge
                end += uses[edge] < beyond - first
            start[path + 1] = end
        for edge in own:
            uses[edge] = 0


@view
def _edges(s: _State, path: int) -> Indices:
    start = s.paths.start[np.uint64(path)]
    return window(s.paths.edges, start, (s.paths.start[np.uint64(path + 1)] - start,))


@view
def _shift(s: _State, source: int, target: int) -> None:
    """Move flow from one path to another by a Newton step, cut back if it overshoots."""
    for edge in _edges(s, target):
        s.marks[edge] = 1
    losing = 0
    for edge in _edges(s, source):
        s.changed[losing] = edge
        losing += 1 - s.marks[edge]
        s.marks[edge] = 0
    count = losing
    for edge in _edges(s, target):
        s.changed[count] = edge
        count += s.marks[edge]
        s.marks[edge] = 0
    dearer = s.fees[source] - s.fees[target]
    excess, size, curvature = dearer, abs(dearer), 0.0
    for i in range(count):
        edge = s.changed[i]
        excess += s.costs[edge] if i < losing else -s.costs[edge]
        size += s.costs[edge]
        curvature += s.slopes[edge]
    if not excess > _ROUNDING * size:
        return
    step, moved = s.path_flows[source], 0.0
    if curvature * step > excess:
        step = excess / curvature
    for _ in range(100):
        left = dearer
        for i in range(count):
            edge, sign = s.changed[i], 1.0 if i < losing else -1.0
            s.loads[edge] = max(s.loads[edge] - sign * (step - moved), 0.0)
            s.costs[edge], s.slopes[edge], _ = evaluate(s.table, int64(edge), s.loads[edge])
            left += sign * s.costs[edge]
        moved = step
        if left >= -0.5 * excess - 8 * _ROUNDING * size:
            break
        step *= max(excess / (excess - left), 0.1)
    s.path_flows[source] -= moved
    s.path_flows[target] += moved


@view
def _balance(s: _State, pair: int, negligible: float) -> float:
    """Shift a pair's flow towards its cheapest path. Return its excess cost beforehand."""
    first, beyond = s.paths.first[pair], s.paths.first[pair + 1]
    best, least, demand, excess = first, np.inf, 0.0, 0.0
    for path in range(first, beyond):
        cost = s.fees[path]
        for edge in _edges(s, path):
            cost += s.costs[edge]
        if cost < least:
            excess += demand * (least - cost) if demand > 0 else 0.0
            best, least = path, cost
        else:
            excess += s.path_flows[path] * (cost - least)
        demand += s.path_flows[path]
    if excess > negligible:
        for path in range(first, beyond):
            if path != best and s.path_flows[path] > 0:
                _shift(s, path, best)
    return excess


@inner
def _sweep(s: _State, pairs: Ints, negligible: float, excess: Floats) -> float:
    total = 0.0
    for i in range(len(pairs)):
        excess[i] = _balance(s, pairs[i], negligible)
        total += excess[i]
    return total


@light
@kernel
def equalise(
    table: CostTable,
    paths: PathSet,
    fees: Floats,
    path_flows: Floats,
    loads: Floats,
    goal: float,
    sweeps: int,
) -> None:
    """Shift `path_flows`, and `loads` with them, until the excess cost is at most `goal`.

    The excess is what all flow pays above its pair's cheapest path. A few pairs hold most of it,
    so each of the at most `sweeps` sweeps over all pairs is followed by many over those few.
    """
    edge_count, pair_count = len(loads), len(paths.first) - 1
    costs, slopes = np.empty(edge_count), np.empty(edge_count)
    marks, changed = np.zeros(edge_count, np.int64), np.empty(edge_count + 1, np.uint32)
    s = _State(table, paths, fees, path_flows, loads, costs, slopes, marks, changed)
    for edge in range(edge_count):
        costs[edge], slopes[edge], _ = evaluate(table, edge, loads[edge])
    free, busy = np.empty(pair_count, np.int64), np.empty(pair_count, np.int64)
    excess, count = np.empty(pair_count), 0
    for pair in range(pair_count):
        free[count] = pair
        count += paths.first[pair + 1] - paths.first[pair] > 1
    negligible = 0.1 * goal / max(count, 1)
    for _ in range(sweeps):
        total = _sweep(s, free[:count], negligible, excess)
        if not total > goal:
            break
        few = 0
        for i in range(count):
            busy[few] = free[i]
            few += excess[i] * count >= 0.2 * total
        for _ in range(min(4 * count // max(few, 1), 200)):
            if _sweep(s, busy[:few], negligible, excess) < 0.05 * total:
                break
