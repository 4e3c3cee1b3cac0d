"""`simulate` against NumPy, scipy.sparse and JAX."""

from functools import partial

import numpy as np
import peers
from harness import race, ratio, ratios

import wardrop_env as wardrop
from wardrop_env import agents

LARGE = {  # the catalogue networks of 1,000 pairs or more, and the rounds to time
    "eastern_massachusetts": 2000,
    "anaheim": 2000,
    "berlin_mitte": 2000,
    "barcelona": 500,
    "chicago_sketch": 200,
    "berlin_center": 200,
}


def lri(name, drivers, rounds, with_jax=False):
    game = wardrop.load(name)
    ours = partial(wardrop.simulate, game, agents.LRI(), rounds, drivers=drivers, seed=0)
    arrays = peers.Arrays(game)
    groups = arrays.driver_groups(ours().players)
    others = {"NumPy": (partial(peers.lri_numpy, arrays, groups, rounds), 12)}
    if with_jax:
        others["jitted JAX"] = (peers.lri_jax(arrays, groups, rounds), 5)
    times, (run, *results) = race(ours, *(play for play, _ in others.values()), repeats=3)
    for (peer, (_, target)), seconds, scores in zip(
        others.items(), times[1:], results, strict=True
    ):
        # The random draws differ, so the runs agree only on average.
        gaps = (scores[0] - run.optimum)[-50:].mean(), run.potential_gap[0, -50:].mean()
        np.testing.assert_allclose(*gaps, rtol=0.05)
        work = f"L_R-I, `{name}`, {drivers:,} drivers, a round"
        ratio(work, times[0] / rounds, peer, seconds / rounds, target)


def noisy_hedge():
    game, rules = wardrop.load("two_populations"), [agents.Hedge(1, 0.3), agents.Hedge(1, 0.4)]
    ours = partial(wardrop.simulate, game, rules, 1000, seed=0, normalize=False)
    theirs = partial(peers.hedge_runs_numpy, game, peers.Arrays(game), rounds=1000)
    np.testing.assert_allclose(theirs(runs=1, noise=0)[1, :, 0], ours().total_cost[0], rtol=1e-10)
    times, (run, scores) = race(
        partial(ours, runs=1000, noise=0.1), partial(theirs, runs=1000, noise=0.1), repeats=9
    )
    np.testing.assert_allclose(
        scores[0, 500:].mean() - run.optimum, run.potential_gap[:, 500:].mean(), rtol=0.05
    )
    ratio(
        "noisy Hedge, `two_populations`, 1,000 runs of 1,000 rounds", times[0], "NumPy", times[1], 3
    )


def hedge(name, rounds):
    game = wardrop.load(name)
    ours = partial(wardrop.simulate, game, agents.Hedge(), rounds)
    times, (run, scores) = race(ours, peers.hedge_sparse(peers.Arrays(game), rounds), repeats=3)
    np.testing.assert_allclose(scores[1], run.total_cost[0], rtol=1e-8)
    ratio(f"Hedge, `{name}`, a round", times[0] / rounds, "scipy.sparse", times[1] / rounds, 4)


if __name__ == "__main__":
    ratios()
    lri("sioux_falls", 360_600, 1000, with_jax=True)
    noisy_hedge()
    for name, rounds in LARGE.items():
        hedge(name, rounds)
    for name, rounds in LARGE.items():
        lri(name, 360_600, 500 if rounds > 200 else 300)
