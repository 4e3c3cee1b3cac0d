"""L_R-I over the replicator equation (Barth et al., Theorem 1), for three drivers on Braess."""

import _report
import numpy as np

import wardrop_env as wardrop
from wardrop_env import agents, plots
from wardrop_env.theory import DriverGame

WEIGHTS, CEILING, END = {("s", "t"): [0.5, 0.3, 0.2]}, 2.0, 8.0
STEPS = np.array([0.4, 0.2, 0.1, 0.05, 0.025, 0.0125])
theory = DriverGame("braess", WEIGHTS)


def play(step, runs, **more):
    rule, rounds = agents.LRI(step, ceiling=CEILING), round(END * CEILING / step)
    return wardrop.simulate(
        "braess", rule, rounds, runs=runs, drivers=WEIGHTS, normalize=False, seed=0, **more
    )


page, (*overlays, errors) = plots.new_axes(3, size=(4.4, 3.7))
for ax, step in zip(overlays, (0.2, 0.0125), strict=True):
    shares = play(step, 200, record="strategies").strategy_history[:, :, 0, 0]
    times = np.arange(shares.shape[1]) * step / CEILING
    ax.plot(times, shares[:15].T, color="C0", alpha=0.3, linewidth=0.7)
    ax.plot(times, shares.mean(axis=0), color="C0", label="L_R-I: 15 runs, mean of 200")
    ax.plot(times, theory.replicator(times)[:, 0, 0], "k--", label="replicator")
    ax.set(
        title=f"step {step}",
        xlabel="time",
        ylabel="first driver's share of the shortcut",
        ylim=(0, 1),
    )
overlays[1].legend(frameon=False)

limit, rows = theory.replicator([END])[0], []
for step in STEPS:
    final = play(step, 200_000).strategies
    rows.append(
        {
            "step": float(step),
            "error of one run": float(np.abs(final - limit).max(axis=(1, 2)).mean()),
            "error of the mean": float(np.abs(final.mean(axis=0) - limit).max()),
            "Theorem 1's bound": float(theory.error_bound(step, [END], CEILING)[0]),
        }
    )
for name in list(rows[0])[1:]:
    errors.loglog(STEPS, [row[name] for row in rows], "o-", markersize=3, label=name)
errors.set(xlabel="step", ylabel="largest error in a share", title=f"at time {END:g}")
errors.set_xticks(STEPS, STEPS.astype(str))
errors.minorticks_off()
errors.legend(frameon=False)
_report.figure("replicator", page)
_report.table("replicator", "The largest error in any share at time 8, over 200,000 runs.", rows)
