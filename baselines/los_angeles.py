"""The slides' Los Angeles figure: delay by round with no control, full control, and in between."""

import _report

from wardrop_env import control, plots

page, (ax,) = plots.new_axes(size=(7, 4.5))
rows = []
for fraction in (0, 0.1, 0.3, 0.5, 0.7, 1):
    result = control.evaluate(control.Problem("los_angeles", fraction, 50), control.Adjoint())
    label = {0: "no control", 1: "full control"}.get(fraction, f"α = {fraction}")
    style = {0: {"color": "k", "linestyle": "--"}, 1: {"color": "k"}}.get(fraction, {})
    plots.curve(result.delay, label, ax, log=False, **style)
    rows.append(
        {
            "fraction": fraction,
            "mean delay": f"{result.mean_delay:.3f}",
            "recovered": f"{result.recovered:.1%}",
        }
    )
ax.set(ylabel="delay", title="los_angeles under Adjoint")
_report.figure("los_angeles", page)
_report.table("los_angeles", "Adjoint on `los_angeles` over 50 rounds.", rows)
