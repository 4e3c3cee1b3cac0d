"""The adjoint gradient and plan against JAX, and the controllers on Chicago Sketch."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import peers
from harness import duration, in_a_process, race, ratio, ratios, row, table
from scipy import optimize

from wardrop_env import control


def rollout(problem):
    """The mean delay of a (horizon, paths) plan in JAX, and a softmax within each pair."""
    a = peers.Arrays(problem.game)
    pairs, by_pair = a.pair_of_path, {"num_segments": len(a.counts), "indices_are_sorted": True}

    def softmax(logits):
        top = jax.ops.segment_max(jax.lax.stop_gradient(logits), pairs, **by_pair)
        weights = jnp.exp(logits - top[pairs])
        return weights / jax.ops.segment_sum(weights, pairs, **by_pair)[pairs]

    def one_round(logits, inputs):
        split, rate = inputs
        flows = a.jax_edge_flows(split * problem.routed + softmax(logits) * problem.selfish)
        costs, _ = a.bpr(flows)
        return logits - rate * a.scale * a.jax_path_costs(costs), flows @ costs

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
    """Both set out from the uniform plan. L-BFGS stops once it has reached our delay."""
    problem = control.Problem(name, 0.3, 50)
    planner, uniform = control.Planner(problem), np.tile(problem.uniform_split, (50, 1))
    ours = partial(planner.improve, uniform, iterations=2000, tolerance=1e-8)
    reached, (delay, softmax) = planner.delay(ours()), rollout(problem)
    objective = jax.jit(jax.value_and_grad(lambda z: delay(softmax(z.reshape(uniform.shape)))))
    goal = reached * (1 + 1e-6)

    def stop_at_goal(intermediate_result):
        if intermediate_result.fun <= goal:
            raise StopIteration

    theirs = partial(
        optimize.minimize,
        lambda z: tuple(map(np.asarray, objective(z))),
        np.zeros(uniform.size),
        jac=True,
        method="L-BFGS-B",
        callback=stop_at_goal,
        options={"ftol": 0, "gtol": 0, "maxiter": 3000},
    )
    times, (_, found) = race(ours, theirs, repeats=3)
    short = f", stopped {found.fun / reached - 1:.0e} short" * bool(found.fun > goal)
    work = f"a whole plan from the uniform one, `{name}`"
    ratio(work, times[0], f"JAX and L-BFGS{short}", times[1], 2)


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
