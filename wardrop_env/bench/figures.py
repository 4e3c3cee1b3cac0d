"""Gap curves for a report or a paper."""

import numpy as np
import pandas as pd
from matplotlib import colormaps, colors, ticker
from matplotlib.figure import Figure

from wardrop_env import plots
from wardrop_env.base.statistics import half_width
from wardrop_env.bench.scores import FLOOR

_DASHES = ["-", "--", ":", "-."]


def style(rank: int) -> tuple[str, str]:
    """The colour and dashes of the rule in this place."""
    return colors.to_hex(colormaps["tab10"](rank % 10)), _DASHES[rank // 10 % 4]


def curves(runs: pd.DataFrame, order: list[str]) -> Figure:
    """A panel for each game and noise level: the geometric mean over seeds, with its 95% band.

    In SVG, the ids of a rule's lines and bands begin with `rule-RANK-`.
    """
    panels = list(runs.groupby(["game", "noise"], sort=False))
    columns = min(len(panels), 4 if runs["noise"].nunique() != 3 else 3)
    rows = -(-len(panels) // columns)
    page = Figure(figsize=(max(2.9 * columns, 5), 2.4 * rows + 0.9))
    height = page.get_figheight()
    axes = page.subplots(rows, columns, squeeze=False).ravel()
    page.subplots_adjust(
        0.075 + 0.08 * (columns < 3), 1.25 / height, 0.99, 1 - 0.3 / height, 0.28, 0.42
    )
    lines = {}
    for i, (ax, ((game, noise), panel)) in enumerate(zip(axes, panels, strict=False)):
        for rule, own in panel.groupby("rule", sort=False):
            logs, rank = np.log10(np.maximum(own["curve"].tolist(), FLOOR)), order.index(str(rule))
            rounds, mean, half = own["curve_rounds"].iloc[0], logs.mean(axis=0), half_width(logs)
            colour, dashes = style(rank)
            (lines[rank],) = ax.plot(rounds, 10**mean, dashes, color=colour, linewidth=1.1)
            band = np.clip([mean - half, mean + half], np.log10(FLOOR), logs.max())
            shade = ax.fill_between(rounds, *10**band, color=colour, alpha=0.15, linewidth=0)
            lines[rank].set_gid(f"rule-{rank}-{i}-line")
            shade.set_gid(f"rule-{rank}-{i}-band")
        plots.tidy(ax).set(xscale="log", yscale="log")
        ax.set_title(plots.literal(f"{game}, noise {noise}"), fontsize=10)
        ax.set(
            xlabel="round" * (i >= len(panels) - columns),
            ylabel="relative gap" * (i % columns == 0),
        )
        ax.tick_params(labelsize=8)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_minor_locator(ticker.NullLocator())
        low, high = np.log10(ax.get_ylim())
        ax.set_ylim(
            10 ** max(np.floor(low), np.log10(FLOOR) - 0.3),
            10 ** (high if high - low > 2 else np.ceil(high)),
        )
    for ax in axes[len(panels) :]:
        ax.remove()
    ranks = sorted(lines)
    labels = [plots.literal(order[rank]) for rank in ranks]
    page.legend(
        [lines[r] for r in ranks],
        labels,
        loc="lower center",
        ncols=columns + 2,
        frameon=False,
        fontsize=9,
    )
    return page
