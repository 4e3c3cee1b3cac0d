"""`wardrop estimate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wardrop_env.cli import options, output

_MOST_ROWS = 200


def estimate(
    log: Annotated[
        Path,
        typer.Argument(help="A CSV log, from `wardrop play`, `wardrop run --log` or your own."),
    ],
    game: Annotated[str | None, typer.Option(help="The game, if the log does not name it.")] = None,
    horizon: Annotated[int, typer.Option(min=1, help="How many rounds to predict ahead.")] = 7,
    json: options.Json = False,
    csv: options.Csv = None,
    figure: Annotated[
        Path | None, typer.Option("--figure", "--plot", help="Default: LOG-estimate.png here.")
    ] = None,
) -> None:
    """Fit each player's learning rate to a log of play, and test its predictions."""
    import pandas as pd

    from wardrop_env import estimation, plots
    from wardrop_env.base.tables import write_csv
    from wardrop_env.estimation import figures

    if log.suffix == ".sqlite":
        raise ValueError(f"{log} is an experiment; resume it, and download its CSV as the host")
    options.protect([log, game], [csv])
    played = estimation.read_log(log, options.load_game(game) if game else None)
    fits, errors = played.fits(), None
    try:
        errors = estimation.prediction_errors(played, horizon)
    except ValueError as error:
        typer.echo(f"note: {error}{'; name it with --game' * (played.game is None)}", err=True)
    table: Any = [] if errors is None else errors.reset_index().to_dict("records")
    figure = figure or Path(f"{log.stem}-estimate.png")
    plots.save(figures.draw(played, errors), figure)
    if csv:
        write_csv(pd.DataFrame(fits), csv)
    if json:
        output.show_json({"fits": fits, "prediction": table, "figure": str(figure)})
        return
    rows = [
        {
            "player": fit["player"],
            "rate": _with_interval(fit, "rate"),
            "decay": _with_interval(fit, "decay"),
            "moves": fit["moves"],
            "note": fit["problem"] or "ε-entropy" * bool(fit["epsilon"]),
        }
        for fit in fits[:_MOST_ROWS]
    ]
    output.show(rows, "The rate in round t is rate × t^-decay; 95% intervals in brackets")
    if len(fits) > _MOST_ROWS:
        typer.echo(f"and {len(fits) - _MOST_ROWS:,} more players; --csv writes them all")
    if table:
        output.show(table, "\nMean KL of predicted splits", digits=3)
    typer.echo(f"figures: {figure}")


def _with_interval(fit: dict[str, Any], name: str) -> str:
    value, low, high = fit[name], fit[f"{name}_low"], fit[f"{name}_high"]
    return "-" if fit["problem"] else f"{value:.4g}" + f" ({low:.3g} to {high:.3g})" * (low <= high)
