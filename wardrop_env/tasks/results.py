"""Scores over seeds, summed up as Agarwal et al. (2021) advise: by the interquartile mean, with
a bootstrap interval."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from wardrop_env.base.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    Results: TypeAlias = pd.DataFrame | Iterable[Mapping[str, Any]]

_RESAMPLES = 10_000
_KEY = ["task", "agent", "seed", "steps"]
_LOWEST = -1.0  # in a figure


def summary(results: "Results") -> "pd.DataFrame":
    """Each agent's interquartile mean on each task, with its 95% interval over the seeds.

    Of a seed's scores, the one after the most steps counts. With several tasks, each agent that
    has played all of them gets the row `"all"` too.

    Args:
        results: Rows with a `task`, an `agent`, a `seed`, a `score`, and optionally the `steps`
            of training.
    """
    import pandas as pd

    frame = _checked(results)
    final = frame[frame["steps"] == frame.groupby(_KEY[:3])["steps"].transform("max")]
    cells = {key: [own] for key, own in _scores(final, ["task", "agent"]).items()}
    count = final["task"].nunique()
    for agent, own in final.groupby("agent", sort=False):
        if 1 < count == own["task"].nunique():
            cells["all", agent] = list(_scores(own, "task").values())
    rows = [(*key, min(map(len, own)), *_interval(own)) for key, own in cells.items()]
    return pd.DataFrame(rows, columns=["task", "agent", "seeds", "iqm", "low", "high"])


def plot(results: "Results") -> "Figure":
    """A panel for each task, with each agent's interquartile mean and its band by steps. An agent
    without steps is a level line. Scores below -1 are drawn at -1.

    Args:
        results: As for `summary`.
    """
    from matplotlib.lines import Line2D

    from wardrop_env import plots

    frame = _checked(results)
    tasks = list(frame.groupby("task", sort=False))
    colours = {agent: f"C{i}" for i, agent in enumerate(frame["agent"].unique())}
    rows = -(-len(tasks) // 5)
    size = (2.3, 2.5) if len(tasks) > 2 else (5.0, 4.0)
    figure, axes = plots.new_axes(-(-len(tasks) // rows), rows, size)
    for ax, (task, panel) in zip(axes, tasks, strict=False):
        for agent, own in panel.groupby("agent", sort=False):
            _draw(ax, _scores(own.sort_values("steps"), "steps"), colours[agent])
        ax.set(title=plots.literal(task), ylim=(_LOWEST - 0.05, max(1.05, ax.get_ylim()[1])))
        ax.margins(x=0.03)
        if not panel["steps"].any():
            ax.set_xticks([])
    for ax in axes[len(tasks) :]:
        ax.remove()
    figure.supxlabel("million steps of training" * bool(frame["steps"].any()), fontsize=10)
    figure.supylabel("score", fontsize=10)
    keys = [Line2D([], [], color=c, label=plots.literal(agent)) for agent, c in colours.items()]
    figure.legend(handles=keys, loc="outside upper center", ncols=min(len(keys), 6), frameon=False)
    return figure


def _draw(ax: Any, curve: dict[int, Floats], colour: str) -> None:
    middle, low, high = np.maximum([_interval([own]) for own in curve.values()], _LOWEST).T
    millions, band = np.array(list(curve)) / 1e6, {"color": colour, "alpha": 0.2, "linewidth": 0}
    if millions.any():
        ax.plot(millions, middle, color=colour, marker=".")
        ax.fill_between(millions, low, high, **band)
    else:
        ax.axhline(middle[0], color=colour, linestyle="--")
        ax.axhspan(low[0], high[0], **band)


def _interval(by_task: Sequence[Floats]) -> tuple[float, float, float]:
    """The interquartile mean of all scores, and its interval when each task's seeds are drawn
    anew. One seed has no spread to show, so it gives no interval."""
    from scipy.stats import trim_mean

    middle, rng = float(trim_mean(np.concatenate(by_task), 0.25)), np.random.default_rng(0)
    if min(map(len, by_task)) < 2:
        return middle, np.nan, np.nan
    drawn = np.hstack([rng.choice(np.sort(own), (_RESAMPLES, len(own))) for own in by_task])
    low, high = np.quantile(trim_mean(drawn, 0.25, axis=1), [0.025, 0.975])
    return middle, float(low), float(high)


def _scores(frame: "pd.DataFrame", by: Any) -> dict[Any, Floats]:
    return {key: own["score"].to_numpy(float) for key, own in frame.groupby(by, sort=False)}


def _checked(results: "Results") -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(results)
    for name in ("task", "agent", "seed", "score"):
        if name not in frame or frame[name].isna().any() or frame.empty:
            raise ValueError(f"each row of the results needs a {name}")
    frame = frame.assign(steps=frame["steps"].fillna(0) if "steps" in frame else 0)
    for task, agent, seed, _ in frame.loc[frame.duplicated(_KEY), _KEY].to_numpy()[:1]:
        raise ValueError(f"the results hold seed {seed} of {agent} on {task} twice")
    return frame
