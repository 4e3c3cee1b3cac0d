"""A benchmark's report: one HTML page that stands alone, CSV files, and figures."""

import html
import io
import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from wardrop_env import __version__, plots
from wardrop_env.base.files import replacing
from wardrop_env.base.tables import write_csv
from wardrop_env.bench import figures
from wardrop_env.bench.entrants import Entrant
from wardrop_env.bench.identity import package_hash
from wardrop_env.bench.ranking import as_text, leaderboard
from wardrop_env.bench.suite import Arena, Suite

_READING = (
    "Lower is better. The score is the geometric mean of the relative gap (f − f*) / f* over all "
    "rounds, games, noise levels and seeds. Its interval, and a rank's range in brackets, come "
    "from a bootstrap over seeds. “Rounds to” is the first round from which the gap stays that "
    "small; a run that never gets there counts as its cap on rounds. Rounds and gaps are "
    "geometric means over the runs. Rules are ranked only "
    "against those with the same feedback and players. Bands are 95% intervals over seeds. "
    "On days with a clock, the gap is the Nash gap."
)
_PICKED = 'figure:has([value="{rank}"]:checked) [id^="rule-{rank}-"] {{ --picked: 1; }}\n'
_BORDERS = {"-": "solid", "--": "dashed", ":": "dotted", "-.": "double"}
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
{title}
<style>{style}</style>
</head>
<body>
{body}
</body>
</html>
"""


def files(suite: Suite, entrants: Sequence[Entrant], out: Path) -> list[Path]:
    """All that `write` may write."""
    pdfs = {f"{e.feedback}-{'drivers' if e.drivers else 'populations'}.pdf" for e in entrants}
    names = "report.html", "runs.csv", "leaderboard.csv", "curves.csv", *sorted(pdfs)
    return [_folder(suite, out) / name for name in names]


def _folder(suite: Suite, out: Path) -> Path:
    return out / (re.sub(r"[^\w-]+", "_", suite.name)[:80] or "suite")


def write(frame: pd.DataFrame, suite: Suite, arenas: Sequence[Arena], out: Path) -> Path:
    """Write everything to a folder of `out` that is named after the suite; return the page."""
    folder = _folder(suite, out)
    board, title = leaderboard(frame), f"Benchmark of learning rules: {suite.name} v{suite.version}"
    write_csv(frame.drop(columns=["curve", "curve_rounds"]), folder / "runs.csv")
    write_csv(board, folder / "leaderboard.csv")
    done = frame[frame["error"] == ""]
    points = done[["rule", "game", "noise", "seed", "curve_rounds", "curve"]].explode(
        ["curve_rounds", "curve"]
    )
    write_csv(
        points.rename(columns={"curve_rounds": "round", "curve": "relative_gap"}).infer_objects(),
        folder / "curves.csv",
    )

    parts = [_tag("h1", title), _tag("p", _READING)]
    if len(failed := frame[frame["error"] != ""]):
        table = _table(failed[["rule", "game", "noise", "error"]].drop_duplicates())
        parts.append(f'<section class="failed">{_tag("h2", "Failed cells")}{table}</section>')
    for (level, players), ranked in board.groupby(["feedback", "players"], sort=False):
        heading = f"{str(level).replace('_', '-').capitalize()} feedback, {players}"
        parts += [_tag("h2", heading), _table(as_text(ranked))]
        if len(own := done[done["rule"].isin(ranked["rule"])]):
            page = figures.curves(own, order := ranked["rule"].tolist())
            with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3 fonts
                plots.save(page, folder / f"{level}-{players}.pdf")
            parts.append(_figure(page, order, set(own["rule"]), heading))
    parts += _settings(frame, suite, arenas)

    style = (Path(__file__).parent / "report.css").read_text()
    style += "".join(_PICKED.format(rank=rank) for rank in range(len(board)))
    text = _PAGE.format(title=_tag("title", title), style=style, body="\n".join(parts))
    with replacing(folder / "report.html") as file:
        file.write(text.encode())
    return folder / "report.html"


def _figure(page: Figure, order: list[str], drawn: set[str], heading: str) -> str:
    """The curves under a legend of check boxes, which the style sheet acts on with no script."""
    boxes = []
    for rank, rule in enumerate(order):
        if rule in drawn:
            colour, dashes = figures.style(rank)
            line = f'<i style="border-top: 3px {_BORDERS[dashes]} {colour}"></i>'
            box = f'<input type="checkbox" value="{rank}">'
            boxes.append(f"<label>{box}{line}{html.escape(rule)}</label>")
    page.legends.clear()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    page.savefig(file := io.StringIO(), format="svg", bbox_inches="tight", metadata=no_metadata)
    drawing = file.getvalue().partition("<svg")[2]
    return (
        f"<figure><fieldset>{_tag('legend', 'Tick rules to pick out their curves')}"
        f"{''.join(boxes)}</fieldset>"
        f'<svg role="img" aria-label="Relative gap by round: {heading}"{drawing}</figure>'
    )


def _settings(frame: pd.DataFrame, suite: Suite, arenas: Sequence[Arena]) -> list[str]:
    games = [
        {
            "game": arena.label,
            "fingerprint": arena.game.fingerprint,
            "pairs": len(arena.game.pairs),
            "drivers": arena.drivers,
            "rounds": arena.rounds,
            "noise deviations": ", ".join(
                f"{n:.4g}" for n in suite.noise_levels(arena.game).values()
            ),
        }
        for arena in arenas
    ]
    cells = frame.groupby(["rule", "game", "noise"], sort=False).agg(
        trials=("trials", "first"), tuned=("tuned", "first"), final_gap=("final_gap", "mean")
    )
    versions = [
        f"wardrop-env {__version__} (code {package_hash()})",
        f"Python {platform.python_version()}",
    ]
    versions += [f"{name} {version(name)}" for name in ("numpy", "numba", "scipy")]
    method = (
        f"Scored on the seeds {suite.seeds}. In each cell, up to {suite.tuning} settings of the "
        "rule were tried on other seeds, its own among them, and the best one was played."
    )
    summary = _tag("summary", "Every cell, with its tuned settings")
    return [
        _tag("h2", "Settings"),
        _table(pd.DataFrame(games)),
        _tag("p", method),
        f"<details>{summary}{_table(cells.reset_index())}</details>",
        _tag("h2", "Versions"),
        _tag("p", ", ".join([*versions, f"{platform.system()} {platform.machine()}"])),
    ]


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(text)}</{name}>"


def _table(frame: pd.DataFrame) -> str:
    table = frame.to_html(index=False, border=0, escape=True, float_format="{:.2e}".format)
    return f"<div>{table}</div>"
