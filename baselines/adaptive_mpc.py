"""MPC that estimates the selfish rate, beside one that knows it and one that keeps a wrong one."""

import _report

from wardrop_env import agents, control

rows, guess = [], agents.Hedge(rate=1)
for game in ("two_populations", "los_angeles"):
    for rate in (5, 0.2):
        problem = control.Problem(game, 0.3, 50, agents.Hedge(rate))
        knowing, adaptive, wrong = (
            control.evaluate(problem, controller).summary()["saving"]
            for controller in (control.MPC(), control.AdaptiveMPC(guess), control.MPC(guess))
        )
        row = {"game": f"`{game}`", "true rate": rate, "saving of an MPC that knows it": knowing}
        rows.append(
            row
            | {"adaptive": f"{adaptive / knowing:.1%}", "keeps rate 1": f"{wrong / knowing:.1%}"}
        )
_report.table(
    "adaptive_mpc", "Fraction 0.3, 50 rounds. Both others begin by assuming rate 1.", rows
)
