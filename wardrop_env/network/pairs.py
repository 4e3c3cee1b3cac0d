"""Origin-destination pairs, grouped so that one shortest-path tree serves many."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wardrop_env.base import threads
from wardrop_env.base.arrays import Floats, Ints
from wardrop_env.base.jit import kernel
from wardrop_env.network.graph import Graph, grow, new_tree
from wardrop_env.network.paths import PathList, with_room

_WORK_A_TASK = 4_000_000  # edge visits, about 30 ms: Ctrl-C is never far off
_WORK_FOR_THREADS = 20_000


class Pairs(NamedTuple):
    origins: Ints
    destinations: Ints


def search_in_groups(
    search: Callable[[Ints], PathList], roots: Ints, graph: Graph, order: Ints
) -> PathList:
    """Run `search` on pieces of `order`, a list of pairs sorted by their `roots`, on threads."""
    work = (np.count_nonzero(np.diff(roots[order])) + 1) * len(graph.tails)
    parts = 1 if work < _WORK_FOR_THREADS else max(threads.count(), work // _WORK_A_TASK)
    pieces = [order[start:stop] for start, stop in threads.slices(len(order), parts)]
    return PathList.join(threads.spread(search, pieces))


def shortest_paths(
    graph: Graph, pairs: Pairs, costs: Floats, to_beat: Floats
) -> tuple[Floats, PathList]:
    """The cost of each pair's shortest path, and those paths that are cheaper than `to_beat`."""
    distances = np.empty(len(to_beat))

    def search(group: Ints) -> PathList:
        return PathList(*_search(graph, pairs, group, costs, to_beat, distances))

    order = np.argsort(pairs.origins, kind="stable")
    return distances, search_in_groups(search, pairs.origins, graph, order)


@kernel
def _search(
    graph: Graph, pairs: Pairs, group: Ints, costs: Floats, to_beat: Floats, distances: Floats
) -> tuple:
    tree, root = new_tree(graph), -1
    served, sizes = np.empty(len(group), np.int64), np.empty(len(group), np.int64)
    edges = np.empty(1024, np.uint32)
    backwards = np.empty(len(graph.through), np.uint32)
    found = end = 0
    for pair in group:
        if pairs.origins[pair] != root:
            root = pairs.origins[pair]
            grow(tree, graph, costs, root)
        node = pairs.destinations[pair]
        distances[pair] = tree.distance[node]
        if distances[pair] < to_beat[pair]:
            size = 0
            while node != root:
                backwards[size] = tree.via[node]
                node = graph.tails[tree.via[node]]
                size += 1
            edges = with_room(edges, end + size)
            for i in range(size):
                edges[end + i] = backwards[size - 1 - i]
            served[found], sizes[found] = pair, size
            found, end = found + 1, end + size
    return served[:found], sizes[:found], edges[:end]
