"""Fitting a schedule to drivers, of whom only the chosen paths are seen."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from wardrop_env.base.arrays import Floats
from wardrop_env.estimation.schedule import Fit, minimise, unidentified


def fit_choices(choices: ArrayLike, path_costs: ArrayLike, *, confidence: float = 0.95) -> Fit:
    """The Hedge schedule of greatest likelihood, for drivers who began uniform in round 1.

    One choice says little, so pool drivers who are thought to learn alike.

    Args:
        choices: (rounds,) the paths that one driver took, or (drivers, rounds).
        path_costs: (rounds, paths) the costs that they all saw, or (drivers, rounds, paths).
    """
    choices, costs = np.atleast_2d(choices), np.asarray(path_costs, dtype=np.float64)
    if choices.ndim != 2 or costs.shape[:-1] not in (choices.shape, choices.shape[1:]):
        raise ValueError(
            f"path_costs of shape {costs.shape} do not fit choices of shape {choices.shape}"
        )
    if not np.isfinite(costs).all():
        raise ValueError("path_costs must be finite: a driver's strategy depends on every round")
    if not np.isin(choices, np.arange(costs.shape[-1])).all():
        raise ValueError(f"choices must be path indices from 0 to {costs.shape[-1] - 1}")
    past = costs.reshape(-1, *costs.shape[-2:])[:, :-1]
    taken = choices[:, 1:, None].astype(np.int64)
    differences = past - past.mean(axis=2, keepdims=True)
    if past.shape[1] < 2 or np.abs(differences).max() <= 1e-9 * np.abs(past).max():
        return unidentified("that takes three rounds, and paths of different cost")
    log_t, copies = np.log(np.arange(1, past.shape[1] + 1))[:, None], len(choices) / len(past)

    def objective(point: Floats) -> tuple[float, Floats, Floats]:
        steps = np.exp(point[0] - point[1] * log_t) * differences
        logits = -np.cumsum(steps, axis=1)
        log_chances = log_softmax(logits, axis=2)
        along, chances = np.stack([logits, np.cumsum(log_t * steps, axis=1)]), np.exp(log_chances)
        along -= (chances * along).sum(axis=3, keepdims=True)
        gradients = -np.take_along_axis(along, taken[None], axis=3).reshape(2, -1).T
        roots = (np.sqrt(copies * chances) * along).reshape(2, -1).T
        return -float(np.take_along_axis(log_chances, taken, axis=2).sum()), gradients, roots

    reach = np.abs(np.cumsum(differences * np.exp(-0.5 * log_t), axis=1)).mean()
    return minimise(objective, np.array([-np.log(reach), 0.5]), confidence, sandwich=False)
