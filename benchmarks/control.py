"""The adjoint gradient and plan against JAX, and the controllers on Chicago Sketch."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import peers
from harness import duration, in_a_process, once, race, ratio, ratios, row, table
from scipy import optimize

from wardrop_env import control


def rollout(problem):
    """The mean delay of a (horizon, paths) plan in JAX, and a softmax within each pair."""
    a = peers.Arrays(problem.game)
    incidence, pairs = jnp.array(a.incidence.toarray()), a.pair_of_path
    slots = problem.game.path_set.padded(np.arange(len(a.counts)), a.counts.max())
    real = np.flatnonzero(slots.ravel() >= 0)

    def softmax(logits):
        return jax.nn.softmax(jnp.where(slots >= 0, logits[slots], -jnp.inf)).ravel()[real]

    def one_round(logits, inputs):
        split, rate = inputs
        flows = (split * problem.routed + softmax(logits) * problem.selfish) @ incidence
        costs, _ = a.bpr(flows)
        return logits - rate * a.scale * (incidence @ costs), flows @ costs

    def delay(plan):
        rates = jnp.arange(1, len(plan) + 1) ** -0.5
        totals = jax.lax.scan(one_round, jnp.zeros(len(pairs)), (plan, rates))[1]
        return totals.mean() / problem.game.total_demand

    return delay, jax.vmap(softmax)


def gradient(name):
    problem = control.Problem(name, 0.3, 50)
    planner, plan = control.Planner(problem), np.tile(problem.optimal_split, (50, 1))
    theirs, on_device = jax.jit(jax.value_and_grad(rollout(problem)[0])), jnp.array(plan)
    times, (_, own, other) = race(
        partial(planner.delay, plan),
        partial(planner.gradient, plan),
        lambda: jax.block_until_ready(theirs(on_device)),
        repeats=101,
    )
    np.testing.assert_allclose(own[0], other[0], rtol=1e-10)
    np.testing.assert_allclose(own[1], other[1], rtol=1e-6, atol=1e-9 * np.abs(own[1]).max())
    work = f"adjoint gradient, `{name}`, 50 rounds ({times[1] / times[0]:.1f} forward runs)"
    ratio(work, times[1], "jitted JAX", times[2], 2)


def whole_plan(name):
    problem = control.Problem(name, 0.3, 50)
    (seconds,), (plan,) = race(partial(control.Adjoint().plan, problem))
    reached, (delay, softmax) = control.Planner(problem).delay(plan), rollout(problem)
    objective = jax.jit(jax.value_and_grad(lambda z: delay(softmax(z.reshape(plan.shape)))))
    goal = reached * (1 + 1e-6)

    def stop_at_goal(intermediate_result):
        if intermediate_result.fun <= goal:
            raise StopIteration

    start, limits = np.zeros(plan.size), {"ftol": 0, "gtol": 0, "maxiter": 3000}
    objective(start)
    theirs, found = once(
        lambda: optimize.minimize(
            lambda z: tuple(map(np.asarray, objective(z))),
            start,
            jac=True,
            method="L-BFGS-B",
            callback=stop_at_goal,
            options=limits,
        )
    )
    short = f", stopped {found.fun / reached - 1:.0e} short" * bool(found.fun > goal)
    ratio(f"a whole Adjoint plan, `{name}`", seconds, f"JAX and L-BFGS{short}", theirs, 2)


if __name__ == "__main__":
    ratios()
    for name in ("los_angeles", "sioux_falls"):
        gradient(name)
    whole_plan("los_angeles")
    table("50 rounds of `chicago_sketch`, from its files", "time", "peak memory", "mean delay")
    for name in ("NoControl", "Greedy", "Adjoint"):
        seconds, memory, shown = in_a_process(
            "-c",
            "from wardrop_env.control import *; "
            f"print(evaluate(Problem('chicago_sketch'), {name}()).mean_delay)",
        )
        row(name, duration(seconds), f"{memory / 1e9:.2f} GB", f"{float(shown):.4f}")
