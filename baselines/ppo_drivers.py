"""PPO as the players, with default settings and three seeds. It takes about 15 minutes."""

import time

import _report
import numpy as np

import wardrop_env as wardrop
from wardrop_env import agents, plots, training

SETTINGS = {
    "`braess`, 20 drivers": ("braess", {"drivers": 20}),
    "the same, marginal tolls": ("braess", {"drivers": 20, "reward": "marginal"}),
    "`two_populations`, 100 drivers, noise 0.1": (
        "two_populations",
        {"drivers": 100, "noise": 0.1},
    ),
    "`sioux_falls`, populations": ("sioux_falls", {}),
    "unseen cities, populations": ("city", {"cities": "train"}),
}


def score(agent, game, settings):
    fresh = settings | ({"cities": "test"} if "cities" in settings else {})
    return wardrop.evaluate(agent, game, runs=20, seed=100, **fresh).summary(last=20)[
        "relative_gap"
    ]


page, (ax,) = plots.new_axes(size=(7, 4.5))
rows = []
for colour, (label, (game, settings)) in enumerate(SETTINGS.items()):
    scores, seconds = [], []
    for seed in range(3):
        began = time.perf_counter()
        policy = training.train_drivers(game, seed=seed, **settings)
        seconds.append(time.perf_counter() - began)
        scores.append(score(policy, game, settings))
        steps, gaps = np.transpose(policy.curve)
        legend = None if seed else label.replace("`", "")
        ax.semilogy(
            steps / 1e6, np.maximum(gaps, 1e-6), color=f"C{colour}", linewidth=1, label=legend
        )
    row = {"setting": label, "PPO, by seed": ", ".join(f"{s:.3%}" for s in scores)}
    row["slowest training"] = f"{max(seconds):.0f} s"
    rules = [agents.Hedge(), agents.SMD()]
    row |= {rule.name: f"{score(rule, game, settings):.3%}" for rule in rules}
    row["L_R-I"] = f"{score(agents.LRI(), game, settings):.3%}" if "drivers" in settings else "-"
    rows.append(row)
    print(row, flush=True)
ax.set(xlabel="million player-steps", ylabel="relative gap")
ax.legend(frameon=False, fontsize=9)
_report.figure("ppo_drivers", page)
_report.table(
    "ppo_drivers", "Relative gap in the last 20 of 100 rounds, over 20 fresh episodes.", rows
)
