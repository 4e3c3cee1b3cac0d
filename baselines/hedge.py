"""The experiment of Krichene and Bayen's slides: two Hedge populations under Gaussian noise."""

import _report
import numpy as np

import wardrop_env as wardrop
from wardrop_env import agents, plots

rules = [agents.Hedge(rate=1, decay=0.3), agents.Hedge(rate=1, decay=0.4)]
run = wardrop.simulate(
    "two_populations", rules, 10_000, runs=1000, noise=0.1, normalize=False, seed=0
)
mean, rounds = run.potential_gap.mean(axis=0), np.arange(1, 10_001)
slope = np.polyfit(np.log(rounds[99:]), np.log(mean[99:]), 1, w=rounds[99:] ** -0.5)[0]

page, (ax,) = plots.new_axes()
ax.plot(rounds, run.potential_gap[0], color="0.85", linewidth=0.4, label="one run")
ax.plot(rounds, mean[0] * rounds**-0.3, "k--", linewidth=1, label="the bound's slope, −0.3")
run.plot(ax, label=f"mean of 1,000 runs with its 95% band: slope {slope:.2f}")
ax.set_ylim(1e-5, 3)
_report.figure("hedge", page)
row = {f"round {t:,}": float(mean[t - 1]) for t in (10, 100, 1000, 10_000)}
caption = "Mean potential gap of Hedge, `two_populations`, noise 0.1, rates t^-0.3 and t^-0.4."
_report.table("hedge", caption, [row | {"slope from round 100": float(slope)}])
