"""How time and memory grow with ten times the players, pairs, rounds or runs."""

import tracemalloc
from functools import partial

from harness import duration, race, row, table

import wardrop_env as wardrop
from wardrop_env import agents, games, routing_v0


def episode(make, **settings):
    env = make(**settings)
    env.reset(seed=0)
    if hasattr(env, "agents"):
        actions = dict.fromkeys(env.agents, 0)
    else:
        actions = env.action_masks().argmax(axis=-1)
    for _ in range(20):
        env.step(actions)


def from_scratch(pairs):
    wardrop.simulate(games.city(nodes=400, pairs=pairs), agents.Hedge(), 100)


def peak(work):
    tracemalloc.start()
    work()
    memory = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return memory


lri = partial(wardrop.simulate, "sioux_falls", agents.LRI(), 100)
hedge = partial(wardrop.simulate, "anaheim", agents.Hedge(), noise=0.1)
CASES = [
    ("`simulate`, L_R-I", lri, "drivers", 10_000),
    ("`simulate`, L_R-I", lri, "drivers", 100_000),
    ("`simulate`, L_R-I", lri, "drivers", 1_000_000),
    ("`simulate`, Hedge", hedge, "rounds", 5000),
    ("`simulate`, Hedge", hedge, "runs", 20),
    ("`city`, from nothing to round 100", from_scratch, "pairs", 5000),
    ("`parallel_env`", partial(episode, routing_v0.parallel_env), "drivers", 10_000),
    ("`vector_env`", partial(episode, routing_v0.vector_env), "drivers", 100_000),
    ("`vector_env`", partial(episode, routing_v0.vector_env, drivers=200), "num_envs", 400),
]

if __name__ == "__main__":
    table("work", "ten times the", "time", "grows", "memory", "grows")
    for label, work, keyword, size in CASES:
        small, large = (partial(work, **{keyword: n}) for n in (size, 10 * size))
        times, memory = race(small, large, repeats=3)[0], (peak(small), peak(large))
        time_cells = duration(times[1]), f"{times[1] / times[0]:.1f}×"
        memory_cells = f"{memory[1] / 1e6:,.0f} MB", f"{memory[1] / memory[0]:.1f}×"
        row(label, f"{keyword}: {10 * size:,}", *time_cells, *memory_cells)
