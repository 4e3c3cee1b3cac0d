"""Environment steps, with observations built, against MOMAland."""

import time

import numpy as np
from harness import duration, race, ratio, ratios, row, stepping, table
from momaland.envs.route_choice import moroute_choice_v0

from wardrop_env import routing_v0

DRIVERS, STEPS = 4200, 50
THEIR_ROUTE = [0, 2, 1]  # for each of our paths of Braess: the shortcut, the upper, the lower


def against_momaland():
    choices = np.random.default_rng(0).integers(3, size=DRIVERS)
    ours = routing_v0.parallel_env("braess", drivers=DRIVERS, normalize=False, max_cycles=10**9)
    ours.reset(seed=0)
    batch = routing_v0.vector_env(16, "braess", drivers=DRIVERS, normalize=False)
    batch.reset(seed=0)
    theirs = moroute_choice_v0.parallel_env(problem_name="Braess_1_4200_10_c1", num_agents=DRIVERS)
    their_actions = dict(
        zip(theirs.possible_agents, np.take(THEIR_ROUTE, choices).tolist(), strict=True)
    )
    in_steps = []

    def momaland():  # its episodes last one step; the resets between them are not timed
        for _ in range(STEPS):
            theirs.reset()
            began = time.perf_counter()
            result = theirs.step(their_actions)
            in_steps.append(time.perf_counter() - began)
        return result

    times, (by_name, arrays, peer) = race(
        stepping(ours, dict(zip(ours.agents, choices.tolist(), strict=True)), STEPS),
        stepping(batch, np.tile(choices, (16, 1)), STEPS),
        momaland,
        repeats=9,
    )
    latency = np.array([info["latency"] for info in peer[4].values()]) / 10  # theirs is 10 × ours
    np.testing.assert_allclose(-np.array(list(by_name[1].values())), latency, rtol=1e-9)
    np.testing.assert_allclose(-arrays[1][0], latency, rtol=1e-9)
    step = float(np.median(np.reshape(in_steps, (-1, STEPS)).mean(axis=1)))
    ratio("`parallel_env` step, `braess`, 4,200 drivers", times[0] / STEPS, "MOMAland", step, 6)
    ratio(
        "`vector_env`, 16 of the same, a player-step",
        times[1] / STEPS / 16 / DRIVERS,
        "MOMAland",
        step / DRIVERS,
        100,
    )


def scaling():
    table("`vector_env` on `braess`: drivers", "environments", "a step", "a player-step")
    for drivers, counts in {2: (1, 64, 4096), 200: (1, 64, 4096), 200_000: (1, 16)}.items():
        for envs in counts:
            env = routing_v0.vector_env(envs, "braess", drivers=drivers, noise=0.1)
            env.reset(seed=0)
            actions = np.random.default_rng(0).integers(3, size=(envs, drivers))
            (seconds,), _ = race(
                stepping(env, actions, 100), repeats=1 if actions.size > 1e5 else 9
            )
            row(
                f"{drivers:,}",
                f"{envs:,}",
                duration(seconds / 100),
                duration(seconds / 100 / actions.size),
            )


if __name__ == "__main__":
    ratios()
    against_momaland()
    scaling()
