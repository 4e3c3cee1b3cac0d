"""The step rates of 1,000 players over 1,000 rounds, against a loop of `minimize_scalar`."""

import numpy as np
from harness import race, ratio, ratios
from scipy.optimize import minimize_scalar

from wardrop_env import estimation

PLAYERS, ROUNDS, PATHS, SAMPLE = 1000, 1000, 4, 2


def noisy_play():
    rng = np.random.default_rng(0)
    costs = rng.uniform(0.5, 1.5, (PLAYERS, ROUNDS, PATHS))
    steps = -(np.arange(1, ROUNDS + 1)[:, None] ** -0.5) * costs + rng.normal(0, 0.01, costs.shape)
    weights = np.exp(np.cumsum(steps - steps.mean(axis=2, keepdims=True), axis=1))
    weights = np.concatenate([np.ones((PLAYERS, 1, PATHS)), weights[:, :-1]], axis=1)
    return weights / weights.sum(axis=2, keepdims=True), costs


def one_rate(before, after, costs):
    slope = after @ costs

    def divergence(rate):  # KL, less the terms that do not depend on the rate
        return rate * slope + np.log(before @ np.exp(-rate * costs))

    return minimize_scalar(divergence, bounds=(0, 20), options={"xatol": 1e-8}).x


if __name__ == "__main__":
    shares, costs = noisy_play()
    sample = zip(shares[:SAMPLE, :-1], shares[:SAMPLE, 1:], costs[:SAMPLE, :-1], strict=True)
    moves = [move for player in sample for move in zip(*player, strict=True)]
    times, (ours, theirs) = race(
        lambda: estimation.step_rates(shares, costs), lambda: [one_rate(*move) for move in moves]
    )
    np.testing.assert_allclose(ours[:SAMPLE].ravel(), theirs, atol=1e-4)
    ratios()
    work, peer = "`step_rates`, 1,000 players, 1,000 rounds", "`minimize_scalar`, from a sample"
    ratio(work, times[0], peer, times[1] * PLAYERS / SAMPLE, 100)
