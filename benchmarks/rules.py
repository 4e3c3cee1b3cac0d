"""The time of a round under each rule, against Hedge (populations) or L_R-I (drivers), and
under a user's rules in NumPy."""

import runpy
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import duration, once, race, row, table

import wardrop_env as wardrop
from wardrop_env import agents

Smith = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "own_rule.py"))["Smith"]


class NumPyHedge(agents.Rule):
    def update(self, strategy, state, seen):
        weights = strategy * np.exp(-(seen.t**-0.5) * seen.path_costs)
        return weights / weights.sum(axis=1, keepdims=True), state


class Timed(agents.Rule):
    """A rule that adds up the time which it spends in `update`."""

    def __init__(self, rule):
        self.rule, self.seconds = rule, 0.0

    def update(self, strategy, state, seen):
        began = time.perf_counter()
        result = self.rule.update(strategy, state, seen)
        self.seconds += time.perf_counter() - began
        return result


def compare(title, game, rounds, reference, rules, **settings):
    plays = [partial(wardrop.simulate, game, rule, rounds, seed=0, **settings) for rule in rules]
    times, _ = race(*plays, repeats=3)
    table(title, "a round", f"times {reference.name}'s")
    for rule, seconds in zip(rules, times, strict=True):
        row(rule.name, duration(seconds / rounds), f"{seconds / times[rules.index(reference)]:.1f}")


def in_numpy(game, rounds):
    play = partial(wardrop.simulate, game, rounds=rounds)

    for rule in (NumPyHedge(), Smith()):
        runs = []
        for _ in range(6):  # the first one warms up
            hedge, _ = once(partial(play, agents.Hedge()))
            whole, _ = once(partial(play, timed := Timed(rule)))
            runs.append((hedge, whole, timed.seconds))
        hedge, whole, update = np.median(runs[1:], axis=0)
        times = duration(whole / rounds), duration(update / rounds)
        row(f"{rule.name}, `{game}`", *times, f"{whole / update:.2f}", f"{whole / hedge:.1f}")


if __name__ == "__main__":
    every = [kind() for _, kind in sorted(agents.known_rules().items())]
    full = [rule for rule in every if rule.feedback == "full"]
    others = [rule for rule in every if rule.feedback != "full" and rule != agents.Fixed()]
    compare("`anaheim`, populations", "anaheim", 5000, agents.Hedge(), full)
    compare(
        "`sioux_falls`, 36,000 drivers", "sioux_falls", 1000, agents.LRI(), others, drivers=36_000
    )
    table("a rule in NumPy", "a round", "its `update` alone", "times that", "times Hedge's")
    for game in ("five_players", "sioux_falls", "anaheim"):
        in_numpy(game, 2000)
    in_numpy("chicago_sketch", 200)
