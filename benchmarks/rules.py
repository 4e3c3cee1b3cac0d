"""The time of a round under each rule, against Hedge (populations) or L_R-I (drivers)."""

from functools import partial

from harness import duration, race, row, table

import wardrop_env as wardrop
from wardrop_env import agents


def compare(title, game, rounds, reference, rules, **settings):
    plays = [partial(wardrop.simulate, game, rule, rounds, seed=0, **settings) for rule in rules]
    times, _ = race(*plays, repeats=3)
    table(title, "a round", f"times {reference.name}'s")
    for rule, seconds in zip(rules, times, strict=True):
        row(rule.name, duration(seconds / rounds), f"{seconds / times[rules.index(reference)]:.1f}")


if __name__ == "__main__":
    every = [kind() for _, kind in sorted(agents.known_rules().items())]
    full = [rule for rule in every if rule.feedback == "full"]
    others = [rule for rule in every if rule.feedback != "full" and rule != agents.Fixed()]
    compare("`anaheim`, populations", "anaheim", 5000, agents.Hedge(), full)
    compare(
        "`sioux_falls`, 36,000 drivers", "sioux_falls", 1000, agents.LRI(), others, drivers=36_000
    )
