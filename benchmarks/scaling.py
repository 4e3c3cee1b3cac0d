"""How time and memory grow with ten times the players, rounds, groups, classes or other input."""

import string
import tracemalloc
from functools import cache, partial

from harness import duration, race, row, table

import wardrop_env as wardrop
from wardrop_env import Class, Day, Group, agents, control, en_route_v0, games, routing_v0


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


def fleets(groups, **options):
    names = [a + b for a in "ab" for b in string.ascii_lowercase]
    return [Group(name, 1 / groups, reward="group", **options) for name in names[:groups]]


def in_groups(groups):
    wardrop.simulate("anaheim", groups=fleets(groups, rule=agents.Hedge()), rounds=100)


def paid_the_difference(groups):
    yours = fleets(groups, difference=True, drivers=2000)
    episode(routing_v0.vector_env, game="sioux_falls", groups=yours)


def in_classes(classes):
    each = [Class(f"c{i}", 1 / classes, 0.5 + 2 * i / classes) for i in range(classes)]
    wardrop.simulate(
        wardrop.load("anaheim").with_tolls(0.1).with_classes(each), agents.Hedge(), 100
    )


@cache
def open_city(nodes):
    return games.city(nodes=nodes, pairs=20).with_paths("all")


def on_all_paths(nodes):
    wardrop.simulate(open_city(nodes), agents.Hedge(), 100)


def tolling(runs):
    problem = control.Problem("sioux_falls", tolled="all")
    control.evaluate(problem, control.DeltaTolling(), runs=runs)


@cache
def day(trips):
    return Day.from_game("sioux_falls", trips)


def days(make, trips, **settings):
    episode(make, num_envs=1, game=day(trips), **settings)


def rush_hour(**size):
    wardrop.simulate(wardrop.load("bottleneck", **size), agents.Hedge(), 10)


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
    ("`simulate`, fleets", in_groups, "groups", 5),
    ("`vector_env`, the difference reward", paid_the_difference, "groups", 5),
    ("tolled classes, from nothing to round 100", in_classes, "classes", 3),
    ("`simulate`, all paths", on_all_paths, "nodes", 100),
    ("`DeltaTolling`", tolling, "runs", 8),
    ("`vector_env`, a day", partial(days, routing_v0.vector_env), "trips", 3000),
    (
        "`vector_env`, a day with the difference reward for 20 drivers",
        partial(days, routing_v0.vector_env, learners=20, reward="difference"),
        "trips",
        3000,
    ),
    ("`vector_env`, en route", partial(days, en_route_v0.vector_env), "trips", 3000),
    ("`bottleneck`, from nothing to day 10", rush_hour, "drivers", 1000),
    ("`bottleneck`, from nothing to day 10", rush_hour, "slots", 300),
]

if __name__ == "__main__":
    table("work", "ten times the", "time", "grows", "memory", "grows")
    for label, work, keyword, size in CASES:
        small, large = (partial(work, **{keyword: n}) for n in (size, 10 * size))
        times, memory = race(small, large, repeats=3)[0], (peak(small), peak(large))
        time_cells = duration(times[1]), f"{times[1] / times[0]:.1f}×"
        memory_cells = f"{memory[1] / 1e6:,.0f} MB", f"{memory[1] / memory[0]:.1f}×"
        row(label, f"{keyword}: {10 * size:,}", *time_cells, *memory_cells)
