"""`AdaptiveMomentum`, which has no parameters, against Hedge tuned for each game and noise level.

The score is the round from which the relative gap stays within 1e-4, or within 1e-3 under edge
noise of 10% of the mean equilibrium edge cost. A run that never gets there counts as the cap.
"""

import _report
import numpy as np
from scipy.stats import gmean

import wardrop_env as wardrop
from wardrop_env import agents, bench
from wardrop_env.bench.scores import rounds_to

GRID = [agents.Hedge(2.0**power, decay) for power in range(9) for decay in (0, 0.25, 0.5)]
UNSEEN_CITIES = range(101, 106)


def rounds(game, rule, cap, noisy, runs, seed):
    noise = 0.1 * wardrop.equilibrium(game).edge_costs.mean() * noisy
    run = wardrop.simulate(game, rule, cap, runs=runs if noisy else 1, noise=noise, seed=seed)
    return gmean([min(rounds_to(gaps, 1e-3 if noisy else 1e-4), cap) for gaps in run.relative_gap])


def compare(title, games):
    ratios = []
    for name, game, cap in games:
        row = {"game": f"`{name}`", "cap": cap}
        for noisy, label in enumerate(("no noise", "noise")):
            tuned = min(GRID, key=lambda rule: rounds(game, rule, cap, noisy, 2, seed=1))
            theirs, ours = (
                rounds(game, rule, cap, noisy, 10, seed=0)
                for rule in (tuned, agents.AdaptiveMomentum())
            )
            row[f"{label}: Hedge (rate, decay)"] = f"{theirs:.0f} ({tuned.rate:g}, {tuned.decay:g})"
            row[f"{label}: ours"] = f"{ours:.0f}"
            ratios.append(ours / theirs)
        yield row
    quiet, loud = gmean(np.reshape(ratios, (-1, 2)))
    cells = (
        f"**{title}: ours / Hedge, {gmean(ratios):.2f} in all**",
        "",
        "",
        f"**{quiet:.2f}**",
        "",
        f"**{loud:.2f}**",
    )
    yield dict(zip(row, cells, strict=True))


suite = [(arena.label, arena.game, arena.rounds) for arena in bench.Suite.read("standard").arenas()]
cities = [(f"city(seed={seed})", wardrop.load("city", seed=seed), 1000) for seed in UNSEEN_CITIES]
_report.table(
    "recommended",
    "Rounds to reach the threshold and stay there; geometric means, over 10 runs under noise. "
    "Hedge is tuned on other seeds over the rates 1, 2, 4, ..., 256 and the decays "
    "0, 0.25 and 0.5.",
    [*compare("standard suite", suite), *compare("unseen cities", cities)],
)
