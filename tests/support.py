"""Plain references and small helpers. Nothing here uses the engine."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.integrate import quad

import wardrop_env as wardrop
from wardrop_env import costs
from wardrop_env.games.catalogue import DownloadError

ROOT = Path(__file__).parent.parent
BUILT_IN = ["pigou", "braess", "two_populations", "five_players", "city"]


def public(name, **options):
    try:
        return wardrop.load(name, **options)
    except DownloadError as error:
        pytest.skip(str(error))


def data_file(name):
    path = Path(os.environ.get("WARDROP_DATA", "")) / name
    if not path.is_file():
        pytest.skip(f"{name} is not in the folder that WARDROP_DATA names")
    return path


def incidence(game):
    """(paths, edges), and the pair of each path."""
    flat = [(pair, path) for pair, own in enumerate(game.paths) for path in own]
    matrix = np.zeros((len(flat), len(game.edges)))
    for row, (_, path) in enumerate(flat):
        matrix[row, list(path)] = 1
    return matrix, np.array([pair for pair, _ in flat])


def edge_costs(game, flows):
    return np.array([cost(flow) for cost, flow in zip(game.costs, flows, strict=True)], dtype=float)


def potential(game, flows):
    return sum(
        quad(cost, 0, flow, epsabs=1e-13)[0] for cost, flow in zip(game.costs, flows, strict=True)
    )


def true_gap(game, flows, prices=None):
    """The certificate, from networkx's shortest paths."""
    prices = edge_costs(game, flows) if prices is None else prices
    least = 0.0
    for (origin, destination), demand in zip(game.pairs, game.demand, strict=True):
        graph = nx.MultiDiGraph()
        for (tail, head), price in zip(game.edges, prices, strict=True):
            if tail == origin or tail not in game.zones:
                graph.add_edge(tail, head, weight=price)
        least += demand * nx.dijkstra_path_length(graph, origin, destination)
    return 1 - least / (flows @ prices) if flows @ prices else 0.0


@st.composite
def small_games(draw):
    """A ring with random chords and zones, so that every pair has a path."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    count = int(rng.integers(2, 8))
    ends = [(i, (i + 1) % count) for i in range(count)]
    ends += [tuple(rng.integers(count + 1, size=2).tolist()) for _ in range(rng.integers(14))]

    def cost():
        a, b = rng.uniform(0, 3, 2).tolist()
        bpr = costs.BPR(a, b + 0.2, 1.0, float(rng.choice([0.5, 1, 2.5, 4, 7])))
        kinds = [0, round(a), costs.Affine(a, b), costs.Polynomial([0, 0, a, 0, 0, b]), bpr]
        return kinds[rng.integers(5)]

    demand = {
        tuple(rng.choice(count, 2, replace=False).tolist()): rng.uniform(0.1, 3) for _ in range(4)
    }
    return wardrop.Game([(*edge, cost()) for edge in ends], demand, zones=[count])


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)


def output_of(*arguments, **options):
    done = python(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
