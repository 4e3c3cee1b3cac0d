"""Named, versioned tasks, on which a better algorithm gets a better score."""

from pathlib import Path
from typing import Any

from wardrop_env.base import checks
from wardrop_env.base.files import check_new
from wardrop_env.tasks.catalogue import TASKS
from wardrop_env.tasks.results import plot, summary
from wardrop_env.tasks.task import Task

__all__ = ["Task", "get", "make", "names", "plot", "score", "summary", "train"]


def names() -> list[str]:
    """The names of all tasks. The first is the smoke test."""
    return [task.name for task in TASKS]


def get(name: str) -> Task:
    """A task's data. A name without its version, such as `"team"`, means the latest."""
    known = {task.name: task for task in TASKS}
    latest = {own.rpartition("-")[0]: own for own in known}
    return known[checks.one_of("task", latest.get(str(name), name), known)]


def make(name: str, num_envs: int | None = None, **options: Any) -> Any:
    """The environment to train on: PettingZoo's for drivers, and Gymnasium's for a controller.

    Args:
        num_envs: Make this many, as one batch on arrays.
        **options: Those that leave the task as it is, such as `action_mask` and `render_mode`.
    """
    return get(name).make(num_envs, **options)


def score(name: str, agent: Any) -> float:
    """How well `agent` does in the task's test episodes: 0 for doing nothing, and 1 for the best.

    Args:
        agent: A rule or controller, a model, or a function from an (n, size) array of
            observations to n actions. For rivals, it can be a mapping from their names to agents.
    """
    return get(name).score(agent)


def train(name: str, *, seed: int = 0, **options: Any) -> Any:
    """Train the built-in PPO for the task's budget of steps, and return its policy.

    Args:
        **options: `steps`, `seconds`, `callback`, `out`, `resume` and `tensorboard`, as in
            `training.train_drivers`. An `out` that exists is refused, unless it is to be resumed.
    """
    task = get(name)
    known = "steps", "seconds", "callback", "out", "resume", "tensorboard"
    given = {key: own for key, own in task.allowing(options, known).items() if own is not None}
    if "out" in given and not given.get("resume"):
        check_new(Path(given["out"]))
    return task.train(seed=seed, **{"steps": task.steps} | given)
