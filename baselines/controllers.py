"""Every controller, with PPO trained from scratch on three seeds. It takes about 15 minutes."""

import time

import _report
import numpy as np

from wardrop_env import control, training

CLASSIC = (control.Scale, control.LargestLatencyFirst, control.Greedy, control.Adjoint, control.MPC)


def compare(game, incidents):
    problem = control.Problem(game, 0.3, 50, disturbances=[control.RandomIncidents()] * incidents)
    runs = 200 if incidents else 1
    controllers = {kind.__name__: kind() for kind in (control.NoControl, *CLASSIC)}
    for seed in range(3):
        began = time.perf_counter()
        learned = training.train_controller(problem, seed=seed)
        controllers[f"PPO, seed {seed}, trained for {time.perf_counter() - began:.0f} s"] = learned
    results = {
        name: control.evaluate(problem, c, runs=runs, seed=100) for name, c in controllers.items()
    }
    adjoint = results["Adjoint"]
    for name, result in results.items():
        scores = result.summary()
        lead = (adjoint.delay - result.delay).mean(axis=1)
        row = {
            "game": f"`{game}`",
            "controller": name,
            "mean delay": f"{result.mean_delay:.4f}",
            "saving": f"{scores['saving']:.4f}" + f" ± {scores['error']:.4f}" * incidents,
            "of Adjoint's": f"{scores['saving'] / adjoint.summary()['saving']:.1%}",
        }
        if incidents:
            row["lead over Adjoint"] = (
                f"{lead.mean():.4f} ± {1.97 * lead.std(ddof=1) / runs**0.5:.4f}"
            )
            alone = [
                control.evaluate(problem, controllers[name], seed=s).seconds for s in range(10)
            ]
            row["µs a decision, 200 runs at once"] = f"{1e6 * result.seconds / (50 * runs):,.1f}"
            row["one run"] = f"{1e6 * np.median(alone) / 50:,.0f}"
        yield row


setting = "Fraction 0.3, 50 rounds, a uniform start"
for name, incidents, caption in (
    ("controllers", False, f"{setting}. Nothing is random, so each figure is exact."),
    (
        "controllers_incidents",
        True,
        f"{setting}, `RandomIncidents()`: 200 runs, paired 95% intervals.",
    ),
):
    rows = [row for game in ("two_populations", "los_angeles") for row in compare(game, incidents)]
    _report.table(name, caption, rows)
