"""SB3 callbacks, and the training loop that drivers and controllers share."""

import copy
import math
import time
from collections.abc import Callable
from typing import Any

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback

from wardrop_env.base import checks
from wardrop_env.base.progress import Progress

_LOGGED = ("potential_gap", "relative_gap", "total_cost", "delay")


class GapCallback(BaseCallback):
    """Logs the mean `wardrop/potential_gap`, `wardrop/relative_gap` and `wardrop/total_cost`
    since the logger last wrote; for a controller, `wardrop/delay`."""

    def _on_step(self) -> bool:
        infos = self.locals["infos"]
        # The players of one environment share their scores, so one slot of each is enough.
        infos = infos[:: getattr(self.training_env.unwrapped, "players", 1)]
        for name in filter(infos[0].__contains__, _LOGGED):
            self.logger.record_mean(f"wardrop/{name}", sum(i[name] for i in infos) / len(infos))
        return True


class Budget(BaseCallback):
    """Runs `model.learn` under a budget, and ends on the weights that scored best.

    Args:
        score: The current model's score on episodes that it does not train on; lower is better.
        seconds: Stop by then, and let the learning rate fall as if the steps had run out.
        looks: How often to score.
    """

    def __init__(
        self, score: Callable[[], float], steps: int, seconds: float | None, looks: int
    ) -> None:
        super().__init__()
        self._score, self._steps, self._looks = score, checks.whole("steps", steps), looks
        self._seconds = math.inf if seconds is None else checks.positive("seconds", seconds)
        self.curve: list[tuple[int, float]] = []
        self._best, self._weights = math.inf, None
        self._began = time.monotonic()

    @property
    def spent(self) -> float:
        return min(
            1.0,
            max(self.num_timesteps / self._steps, (time.monotonic() - self._began) / self._seconds),
        )

    def train(self, model: BaseAlgorithm, label: str, callback: Any = None) -> None:
        """Train with a learning rate that falls to 0. Ctrl-C only ends it early."""
        self.model, schedule, threads = model, model.lr_schedule, torch.get_num_threads()
        torch.set_num_threads(1)  # the networks are small, and sums then keep one order
        model.lr_schedule = lambda _: schedule(1.0) * (1 - self.spent)
        try:
            with Progress(label, 1.0) as self._bar:
                model.learn(self._steps, callback=[self, *([callback] if callback else [])])
        except KeyboardInterrupt:
            pass
        finally:
            model.lr_schedule = schedule
            torch.set_num_threads(threads)
        self._check()
        if self._weights is not None:
            model.policy.load_state_dict(self._weights)

    def _on_rollout_start(self) -> None:
        if self.spent * self._looks >= len(self.curve):
            self._check()

    def _on_step(self) -> bool:
        self._bar.update(self.spent)
        return time.monotonic() - self._began < self._seconds

    def _check(self) -> None:
        score = self._score()
        self.curve.append((self.model.num_timesteps, score))
        if score < self._best:
            self._best, self._weights = score, copy.deepcopy(self.model.policy.state_dict())  # type: ignore[assignment]
