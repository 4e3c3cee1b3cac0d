"""Few-line agents, which a task must not let near its best score. They see only observations."""

from typing import Any

import numpy as np


def switching(
    rows: np.ndarray,
    fields: Any,
    rng: np.random.Generator,
    care: float,
    doubt: float,
    rate: float,
    decay: float,
) -> np.ndarray:
    """Keep the last path, but with probability `rate / round**decay` take the one that has been
    cheapest. Time above free flow counts `1 + care` times, for the delay to others. An untried
    path is taken to have `doubt` times the worst such time so far."""
    seen = {name: rows[:, where] for name, where in fields.slices.items()}
    excess = np.maximum(seen["mean_costs"] - seen["free_flow"], 0)
    excess = np.where(excess > 1e-6, excess, doubt * excess.max(axis=1, keepdims=True))
    costs = np.where(seen["real"] > 0, seen["free_flow"] + (1 + care) * excess, np.inf)
    habit = np.where(seen["split"].any(axis=1, keepdims=True), seen["split"], seen["real"])
    usual = (habit / rng.exponential(size=habit.shape)).argmax(axis=1)  # a draw from the habit
    moves = rng.random(len(rows)) < rate * seen["clock"][:, 0] ** decay
    return np.where(moves, costs.argmin(axis=1), usual)


def least_time(
    rows: np.ndarray, fields: Any, rng: np.random.Generator, near: float, far: float, blur: float
) -> np.ndarray:
    """Take the edge with the least time to go, where the queues in sight count `near` times and
    the next ones `far` times. A random `blur` keeps drivers from all taking the same detour."""
    seen = {name: rows[:, where] for name, where in fields.slices.items()}
    queues = near * (seen["wait"] + seen["queue"]) + far * seen["next_queue"]
    times = seen["drive"] + seen["remaining"] + queues + blur * rng.gumbel(size=queues.shape)
    return np.where(seen["real"] > 0, times, np.inf).argmin(axis=1)
