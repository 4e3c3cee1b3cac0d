import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from support import edge_costs, incidence

import wardrop_env as wardrop
from wardrop_env import agents, costs
from wardrop_env.theory import DriverGame

WEIGHTS = {("s", "t"): [0.5, 0.3, 0.2]}
seeds = st.integers(0, 10**6)


def two_roads(first, second, weights):
    game = wardrop.Game([("s", "t", first), ("s", "t", second)], {("s", "t"): sum(weights)})
    return DriverGame(game, {("s", "t"): weights})


def profile(theory, seed):
    weights = np.random.default_rng(seed).random(theory.real.shape) * theory.real
    return weights / weights.sum(axis=1, keepdims=True)


def derivative(function, q):
    nudges = 1e-5 * np.eye(q.size).reshape(-1, *q.shape)
    return np.array([(function(q + h) - function(q - h)) / 2e-5 for h in nudges])


@pytest.mark.parametrize(
    ("name", "drivers"),
    [("braess", WEIGHTS), ("two_populations", {(0, 1): [0.7, 0.3], (2, 3): [0.5, 0.5]})],
)
def test_expected_costs_against_enumeration(name, drivers):
    theory, game = DriverGame(name, drivers), wardrop.load(name)
    (matrix, _), q = incidence(game), profile(theory, 0)
    first = 3 * np.array([i for i, own in enumerate(drivers.values()) for _ in own])
    h = np.zeros_like(q)
    for choices in itertools.product(range(3), repeat=len(q)):
        uses, chances = matrix[first + choices], q[range(len(q)), choices]
        h[range(len(q)), choices] += (
            uses @ edge_costs(game, theory.weights @ uses) * chances.prod() / chances
        )
    np.testing.assert_allclose(theory.expected_costs(q), h, rtol=1e-12)
    assert theory.nash_gap(q) == pytest.approx(((q * h).sum(axis=1) - h.min(axis=1)).max())


@given(seeds)
def test_the_gradient_of_f_is_weight_times_h(seed):
    theory = DriverGame("five_players", 8)
    q = profile(theory, seed)
    expected = theory.weights[:, None] * theory.expected_costs(q)
    np.testing.assert_allclose(derivative(theory.lyapunov, q).reshape(q.shape), expected, rtol=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_f_never_rises_and_play_ends_at_a_nash_equilibrium(seed):
    theory = DriverGame("five_players", 7)
    path = theory.replicator(np.linspace(0, 2000, 400), profile(theory, seed))
    assert np.diff([theory.lyapunov(q) for q in path]).max() < 1e-10
    assert theory.nash_gap(path[-1]) < 1e-3 < theory.nash_gap(path[0])


def test_the_replicator_solves_equation_13():
    theory = DriverGame("braess", WEIGHTS)
    start = profile(theory, 1)

    def right_side(_, flat):
        q = flat.reshape(3, 3)
        h = theory.expected_costs(q)
        return (-q * (h - (q * h).sum(axis=1, keepdims=True))).ravel()

    plain = solve_ivp(right_side, (0, 3), start.ravel(), rtol=1e-11, atol=1e-12).y[:, -1]
    np.testing.assert_allclose(theory.replicator([3], start).ravel(), plain, atol=1e-8)
    np.testing.assert_allclose(
        theory.velocity(start).ravel(), right_side(0, start.ravel()), atol=1e-14
    )


def test_theorem_2():
    theory = two_roads(costs.Affine(1, 0), costs.Affine(1, 0), [1, 1])
    apart, together, mixed = np.eye(2), np.array([[1.0, 0], [1, 0]]), np.full((2, 2), 0.5)
    for corner in itertools.product(np.eye(2), repeat=2):  # corners are stationary
        assert not theory.velocity(corner).any()
    assert (theory.nash_gap(mixed), np.abs(theory.velocity(mixed)).max()) == (
        0,
        0,
    )  # so is any Nash
    for seed in range(5):
        nudge = 0.05 * profile(theory, seed)
        # A strict Nash equilibrium attracts; a stationary point that is not Nash is not stable.
        np.testing.assert_allclose(
            theory.replicator([40], 0.95 * apart + nudge)[0], apart, atol=1e-9
        )
        assert np.abs(theory.replicator([40], 0.95 * together + nudge)[0] - together).max() > 0.9
    assert theory.nash_gap(together) == 1


@pytest.mark.parametrize(("weights", "symmetric"), [([1, 1, 1], True), ([1.5, 1, 0.5], False)])
def test_proposition_3(weights, symmetric):
    """Weight × h can only be a gradient if its Jacobian is symmetric."""
    theory = two_roads(costs.Polynomial([0, 0, 1]), 1, weights)
    jacobian = derivative(
        lambda q: (theory.weights[:, None] * theory.expected_costs(q)).ravel(), profile(theory, 0)
    )
    assert np.allclose(jacobian, jacobian.T, atol=1e-7) == symmetric
    with pytest.raises(ValueError, match=r"affine.*edge 0.*Proposition 3"):
        theory.lyapunov(theory.uniform())


def test_the_bound_of_theorem_1_in_closed_form():
    """One driver, costs 0 and 1: q' = q (1 - q), whose largest acceleration is 1 / (6 √3)."""
    theory, times = two_roads(0, 1, [1]), np.array([1.0, 2.0])
    q = 1 / (1 + np.exp(-np.linspace(0, 2, 50)))
    lipschitz = ((1 - q) ** 2 + q**2).max()
    expected = 0.1 / (6 * 3**0.5) * np.expm1(lipschitz * times) / (2 * lipschitz)
    np.testing.assert_allclose(theory.error_bound(0.1, times), expected, rtol=1e-3)


def test_lri_approaches_the_replicator_as_the_step_shrinks():
    theory, errors = DriverGame("braess", WEIGHTS), []
    for step in (0.4, 0.025):
        run = wardrop.simulate(
            "braess",
            agents.LRI(step, ceiling=2),
            round(16 / step),
            runs=20_000,
            drivers=WEIGHTS,
            normalize=False,
            seed=0,
        )
        errors.append(np.abs(run.strategies.mean(axis=0) - theory.replicator([8])[0]).max())
    assert errors[1] < errors[0] / 4
