"""Stochastic mirror descent with each mirror map, on Sioux Falls under noise."""

import _report

import wardrop_env as wardrop
from wardrop_env import agents, plots

page, (ax,) = plots.new_axes()
rows = []
for mirror in ("entropic", "euclidean", "epsilon_entropy"):
    run = wardrop.simulate(
        "sioux_falls", agents.SMD(mirror=mirror), 10_000, runs=32, noise=1.0, seed=0
    )
    run.plot(ax, "relative_gap", label=mirror)
    rows.append({"mirror map": mirror, **_report.gaps(run, 100, 1000, 10_000)})
_report.table("smd", "Relative gap of SMD, `sioux_falls`, noise 1, mean of 32 runs.", rows)
_report.figure("smd", page)
