"""L_R-I with one driver a trip on Sioux Falls, for several steps."""

import _report

import wardrop_env as wardrop
from wardrop_env import agents, plots

page, (ax,) = plots.new_axes()
rows = []
for step in (0.02, 0.05, 0.1, 0.2):
    run = wardrop.simulate("sioux_falls", agents.LRI(step), 2000, runs=4, drivers=360_600, seed=0)
    run.plot(ax, "relative_gap", label=f"step {step}")
    rows.append({"step": step, **_report.gaps(run, 100, 1000, 2000)})
_report.table("lri", "Relative gap of L_R-I, `sioux_falls`, 360,600 drivers, mean of 4 runs.", rows)
_report.figure("lri", page)
