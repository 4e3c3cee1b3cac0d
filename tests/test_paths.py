import os

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import incidence, output_of, public, small_games

import wardrop_env as wardrop
from wardrop_env.model.k_shortest import k_shortest
from wardrop_env.world.loading.slots import edge_flows, path_costs


def simple_paths(game, pair):
    graph = game.to_networkx()
    graph.remove_nodes_from(game.zones - set(pair))
    return [tuple(key for *_, key in path) for path in nx.all_simple_edge_paths(graph, *pair)]


@given(small_games(), st.integers(1, 12))
def test_k_shortest_against_enumeration(game, k):
    def cost(path):
        return game.free_flow[list(path)].sum()

    for pair, own in zip(game.pairs, game.with_paths(k=k).paths, strict=True):
        every = simple_paths(game, pair)
        assert len(set(own)) == len(own)
        assert set(own) <= set(every)
        assert list(map(cost, own)) == pytest.approx(sorted(map(cost, every))[:k])


@given(small_games())
def test_a_pair_with_few_paths_has_them_all(game):
    for pair, own in zip(game.pairs, game.paths, strict=True):
        every = set(simple_paths(game, pair))
        assert set(own) == every if len(every) <= 10 else set(own) <= every


@given(st.integers(0, 10**6))
def test_pairs_with_about_ten_paths_are_counted_exactly(seed):
    """A ladder with rungs both ways and ties, where the search stops once it is sure of more."""
    rng = np.random.default_rng(seed)
    ends = [(i, i + step) for i in range(7) for step in (1, 2, -1) if rng.random() < 0.8]
    ends += [(0, 7), *((i, i + 1) for i in range(rng.integers(8)))]
    game = wardrop.Game([(*edge, int(rng.integers(3))) for edge in ends], {(0, 7): 1})
    count = len(simple_paths(game, (0, 7)))
    for most in (count - 1, count):
        found = k_shortest(game.graph, game.ends, game.free_flow.copy(), 1, all_up_to=most)
        assert len(found.pairs) == (count if most == count else 1)


@given(small_games())
def test_segments_give_the_incidence_matrix(game):
    matrix, _ = incidence(game)
    np.testing.assert_array_equal(path_costs(game, np.eye(len(game.edges))), matrix)
    np.testing.assert_array_equal(edge_flows(game, np.eye(len(matrix))), matrix.T)


@pytest.mark.parametrize("name", ["city", "sioux_falls", "anaheim", "barcelona"])
def test_both_solves_can_be_played_on_the_default_paths(name):
    game = public(name)
    same = game.restricted_to(game.path_set)
    assert same.equilibrium().potential == pytest.approx(game.equilibrium().potential, rel=1e-11)
    assert same.social_optimum().total_cost == pytest.approx(
        game.social_optimum().total_cost, 1e-11
    )
    for own in game.paths[:200]:
        assert (np.diff([game.free_flow[list(path)].sum() for path in own]) > -1e-9).all()


def test_restricted_paths_have_their_own_optimum():
    game = wardrop.load("braess")
    outer = game.with_paths({("s", "t"): [["s", "b", "t"], ["s", "a", "t"]]})
    assert outer.paths[0] == [(1, 4), (0, 3)]
    assert wardrop.equilibrium(outer).potential == pytest.approx(1.25)
    assert wardrop.equilibrium(game).potential == pytest.approx(1)
    assert outer.fingerprint != game.fingerprint


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ({("s", "t"): [["s", "t"]]}, "no edge from 's' to 't'"),
        ({("s", "t"): [["s", "a"]]}, "does not lead"),
        ({("s", "t"): []}, "at least one"),
        ({("a", "t"): [["a", "t"]]}, "not a pair"),
    ],
)
def test_bad_paths(paths, message):
    with pytest.raises(ValueError, match=message):
        wardrop.load("braess").with_paths(paths)


def test_paths_do_not_change_with_hash_seed_or_threads():
    code = (
        "import wardrop_env as w; c = w.load('city', nodes=400, pairs=3000);"
        "g = w.Game([(f'n{a}', f'n{b}', k) for (a, b), k in zip(c.edges, c.costs)],"
        "{(f'n{a}', f'n{b}'): d for (a, b), d in zip(c.pairs, c.demand)}); print(g.fingerprint)"
    )
    prints = {
        output_of("-c", code, env=os.environ | {"PYTHONHASHSEED": n, "WARDROP_THREADS": n})
        for n in "13"
    }
    assert len(prints) == 1


def test_paths_are_built_only_when_needed():
    game = wardrop.games.city(seed=5)
    wardrop.price_of_anarchy(game)
    assert "path_set" not in vars(game)
