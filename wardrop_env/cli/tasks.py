"""`wardrop tasks`."""

from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer

from wardrop_env.cli import options, output
from wardrop_env.cli.train import Tensorboard

app = typer.Typer(rich_markup_mode=None)

Names = Annotated[list[str], typer.Argument(metavar="TASK...", help="Names of tasks, or all.")]
_POINTS = 6  # on a curve of training
_HEURISTIC_SEEDS = 3


@app.callback(invoke_without_command=True)
def show(context: typer.Context, json: options.Json = False) -> None:
    """List the tasks, or train or score agents on them."""
    if context.invoked_subcommand:
        return
    rows = [
        {"task": task.name, "about": task.about, "steps": task.steps, "scores_1": task.goal.about}
        | {"download": task.needs_download if json else "yes" * task.needs_download}
        for task in _chosen(["all"])
    ]
    output.show_json(rows) if json else output.show(rows)


@app.command()
def score(
    names: Names,
    agent: Annotated[
        list[str] | None,
        typer.Option(
            help="heuristic (the default), a rule or controller, my_module:my_function, a saved "
            "model, or a folder from `wardrop tasks train`. Repeat it to compare several."
        ),
    ] = None,
    json: options.Json = False,
    csv: options.Csv = None,
    figure: options.Figure = None,
) -> None:
    """Score agents on tasks: 0 is doing nothing, and 1 is the best."""
    options.protect([*(agent or [])], [csv, figure])
    rows, failures = [], []
    for task, text in product(_chosen(names), dict.fromkeys(agent or ["heuristic"])):
        try:
            rows += _scored(task, text)
        except ValueError as error:  # the other scores may have taken minutes
            failures.append(f"{text} on {task.name}: {error}")
    if rows:
        _report(rows, json, csv, figure)
    if failures:
        raise ValueError("; ".join(failures))


@app.command()
def train(
    names: Names,
    seeds: Annotated[int, typer.Option(help="Train this many models, from --seed upwards.")] = 3,
    seed: options.Seed = 0,
    steps: Annotated[int | None, typer.Option(help="Default: the task's budget.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the models.")] = Path("wardrop-tasks"),
    resume: Annotated[bool, typer.Option("--resume", help="Go on from its models.")] = False,
    tensorboard: Tensorboard = None,
    json: options.Json = False,
    csv: options.Csv = None,
    figure: options.Figure = None,
) -> None:
    """Train the built-in PPO on tasks, and score it beside their heuristics."""
    from wardrop_env import tasks, training
    from wardrop_env.base import checks
    from wardrop_env.base.files import check_new

    chosen, each = _chosen(names), range(seed, seed + checks.whole("--seeds", seeds))
    files = {(task, own): out / f"{task.name}-seed{own}.zip" for task in chosen for own in each}
    for file in [] if resume else files.values():
        check_new(file)
    if resume and csv and csv.exists():
        raise ValueError(f"a resumed curve would replace the earlier one in {csv}; name a new file")
    options.protect([], [*files.values(), csv, figure])
    rows = [row for task in chosen for row in _scored(task, "heuristic")]
    for (task, own), file in files.items():
        budget = task.steps if steps is None else checks.whole("--steps", steps)
        scores = training.ScoreCallback(task.score, -(-budget // _POINTS))
        logs = tensorboard and tensorboard / file.stem
        keywords: dict[str, Any] = {"out": file, "resume": resume, "tensorboard": logs}
        curve = [scores] * bool(csv or figure)
        policy = tasks.train(task.name, seed=own, steps=budget, callback=curve, **keywords)
        if policy.interrupted:  # a part of the budget must not pass for the whole
            typer.echo(f"stopped; --resume goes on from the models in {out}", err=True)
            raise typer.Abort
        points = dict([*scores.curve, (policy.model.num_timesteps, task.score(policy))])
        rows += [_row(task, "PPO", own, value, done) for done, value in points.items()]
    _report(rows, json, csv, figure)
    typer.echo(f"the models are in {out}", err=json)


def _chosen(names: list[str]) -> list[Any]:
    from wardrop_env import tasks

    return list(dict.fromkeys(map(tasks.get, tasks.names() if "all" in names else names)))


def _scored(task: Any, text: str) -> list[dict[str, Any]]:
    rows = []
    for seed, agent in _agents(task, text).items():
        steps = getattr(getattr(agent, "model", None), "num_timesteps", 0)
        rows.append(_row(task, text, seed, task.score(agent), steps))
    return rows


def _agents(task: Any, text: str) -> dict[int, Any]:
    """The agents that `text` names for a task, by their seeds."""
    from wardrop_env import agents
    from wardrop_env.base import names
    from wardrop_env.control import Controller
    from wardrop_env.world.en_route.rules import EnRouteRule

    if text == "heuristic":
        return {seed: task.baseline(seed) for seed in range(_HEURISTIC_SEEDS)}
    if Path(text).is_dir() or text.lower().endswith(".zip"):
        return _models(task, Path(text))
    name, keywords = names.parse_call(text)
    if ":" in name and not isinstance(found := names.import_object(name), type) and not keywords:
        return {0: found}
    kinds = {"routing_v0": agents.Rule, "en_route_v0": EnRouteRule, "Gymnasium": Controller}
    return {0: names.find_class(text, "agent", kinds[task.interface])}


def _models(task: Any, path: Path) -> dict[int, Any]:
    from wardrop_env import training

    if not path.is_dir():
        return {0: training.load(path)}
    stem = f"{task.name}-seed"
    files = {file.stem.removeprefix(stem): file for file in path.glob(f"{stem}*.zip")}
    if not (seeds := sorted(filter(str.isdecimal, files), key=int)):
        raise ValueError(f"{path} holds no model of {task.name}, such as {stem}0.zip")
    return {int(seed): training.load(files[seed]) for seed in seeds}


def _row(task: Any, agent: str, seed: int, score: float, steps: int) -> dict[str, Any]:
    return {"task": task.name, "agent": agent, "seed": seed, "steps": steps, "score": score}


def _report(rows: list[dict[str, Any]], json: bool, csv: Path | None, figure: Path | None) -> None:
    import pandas as pd

    from wardrop_env import tasks
    from wardrop_env.base.tables import write_csv

    table = tasks.summary(rows)
    if json:
        output.show_json({"summary": table.to_dict("records"), "scores": rows})
    else:
        title = "the interquartile mean of the seeds' scores, and its 95% bootstrap interval"
        output.show(table.round(3).to_dict("records"), title)
    if csv:
        write_csv(pd.DataFrame(rows), csv)
    if figure:
        from wardrop_env import plots

        plots.save(tasks.plot(rows), figure)
