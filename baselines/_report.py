"""Where the baseline scripts put their tables and figures."""

import os
import time
from pathlib import Path

from wardrop_env import plots

RESULTS = Path(os.environ.get("BASELINES_OUT", Path(__file__).parent / "results"))
FIGURES = Path(os.environ.get("BASELINES_OUT", Path(__file__).parents[1] / "docs" / "figures"))


def table(name, caption, rows):
    """Print a list of dicts as a Markdown table, and keep it as `name.md`."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    cells = [[f"{v:.3g}" if isinstance(v, float) else str(v) for v in line] for line in lines]
    text = f"{caption}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in cells)
    print(text, flush=True)
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.md").write_text(text)


def figure(name, page):
    plots.save(page, RESULTS / f"{name}.png")


def gaps(run, *rounds):
    """A run's mean relative gap in some rounds, as table cells."""
    return {f"round {t:,}": float(run.relative_gap[:, t - 1].mean()) for t in rounds}


def trained(problem, seeds=3):
    """PPO at its defaults by label, which gives the seed and the CPU time of its training."""
    from wardrop_env import training

    models = {}
    for seed in range(seeds):
        began = time.process_time()
        learned = training.train_controller(problem, seed=seed, seconds=None)
        models[f"PPO, seed {seed}, trained in {time.process_time() - began:.0f} CPU s"] = learned
    return models
