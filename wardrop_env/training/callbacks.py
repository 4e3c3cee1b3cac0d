"""SB3 callbacks, and the training loop that drivers and controllers share."""

import copy
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import configure

from wardrop_env import control
from wardrop_env.base import checks
from wardrop_env.base.files import PathLike, check_writable
from wardrop_env.base.progress import Progress
from wardrop_env.envs.policies import TrainedPolicy
from wardrop_env.training import store

_LOOKS = 20  # how often a training scores its model
_PAUSE = 10.0  # seconds between the further scores that keep a checkpoint fresh
_LOGGED = ("potential_gap", "relative_gap", "nash_gap", "total_cost", "delay", "revenue")
_FAMILIES = ("delay_", "time_", "money_")


class GapCallback(BaseCallback):
    """Logs the mean `wardrop/potential_gap`, `wardrop/relative_gap` and `wardrop/total_cost`
    since the logger last wrote; for a controller, `wardrop/delay`. With groups, tolls or classes it
    adds the infos' `delay_<group>`, `revenue`, `time_<class>` and `money_<class>`."""

    def _on_step(self) -> bool:
        infos = self.locals["infos"]
        # The players of one environment share their scores, so one slot of each is enough.
        infos = infos[:: getattr(self.training_env.unwrapped, "players", 1)]
        for name in infos[0]:
            if name in _LOGGED or name.startswith(_FAMILIES):
                mean = sum(info[name] for info in infos) / len(infos)
                if mean or not name.startswith(("delay_", "time_")):  # 0 until they join
                    self.logger.record_mean(f"wardrop/{name}", mean)
        return True


class ScoreCallback(BaseCallback):
    """Scores the model as it trains, about once in `every` steps.

    Attributes:
        curve: (steps, score) at each of those times.
        seconds: The processor time that the scoring took.
    """

    def __init__(self, score: Callable[[Any], float], every: int) -> None:
        super().__init__()
        self._score, self._every, self._due = score, checks.whole("every", every), 0
        self.curve: list[tuple[int, float]] = []
        self.seconds = 0.0

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        if (steps := self.model.num_timesteps) >= self._due:
            began, self._due = time.process_time(), (steps // self._every + 1) * self._every
            self.curve.append((steps, self._score(self.model)))
            self.seconds += time.process_time() - began


class Budget(BaseCallback):
    """Trains a model under a budget, fills in its curve, and ends on the weights that scored best.

    Args:
        score: The current model's score on episodes that it does not train on; lower is better.
        seconds: Stop by then, and let the learning rate fall as if the steps had run out.
        out: The file that holds the best weights so far.
        resume: Begin with the model in `out`, if there is one.
        tensorboard: The folder for TensorBoard's logs.
        latest: Count the latest weights as the best, whatever they score.
    """

    def __init__(
        self,
        trained: TrainedPolicy | control.Learned,
        score: Callable[[], float],
        steps: int,
        seconds: float | None,
        out: PathLike | None,
        resume: bool = False,
        tensorboard: PathLike | None = None,
        latest: bool = False,
    ) -> None:
        super().__init__()
        self.model, self._trained = trained.model, trained
        self._score, self._steps = score, checks.whole("steps", steps)
        self._seconds = math.inf if seconds is None else checks.positive("seconds", seconds)
        self._best, self._weights = math.inf, None
        self._tensorboard, self._latest = tensorboard, latest
        if tensorboard is not None:
            checks.extra("rl", "tensorboard")
            check_writable(Path(tensorboard, "events"))
        if resume:
            self._resume(out)
        self._file = None if out is None else _Checkpoint(trained, Path(out))
        self._began = time.monotonic()
        self._looks = int(self.spent * _LOOKS)

    def _resume(self, out: PathLike | None) -> None:
        if out is None:
            raise ValueError("to resume, give the file of the earlier training as out")
        if _holds_something(Path(out)):
            store.restore(self._trained, out)
            self.num_timesteps = self.model.num_timesteps
            # New episodes and draws, and not those that it has learnt from.
            self.model.set_random_seed(((self.model.seed or 0) + self.num_timesteps) % 2**32)

    @property
    def spent(self) -> float:
        return min(
            1.0,
            max(self.num_timesteps / self._steps, (time.monotonic() - self._began) / self._seconds),
        )

    def train(self, label: str, callback: Any = None) -> None:
        """Train with a learning rate that falls to 0. Ctrl-C only ends it early."""
        model, schedule, threads = self.model, self.model.lr_schedule, torch.get_num_threads()
        torch.set_num_threads(1)  # the networks are small, and sums then keep one order
        model.lr_schedule = lambda _: schedule(1.0) * (1 - self.spent)
        callbacks = [self, *(callback if isinstance(callback, list) else filter(None, [callback]))]
        if self._tensorboard is not None:
            model.set_logger(configure(str(self._tensorboard), ["tensorboard"]))
            callbacks.append(GapCallback())
        done = model.num_timesteps
        try:
            with Progress(label, 1.0) as self._bar:
                model.learn(max(self._steps - done, 0), callbacks, reset_num_timesteps=not done)
        except KeyboardInterrupt:
            self._trained.interrupted = True
        finally:
            model.lr_schedule = schedule
            torch.set_num_threads(threads)
        self._look()
        if self._tensorboard is not None:
            model.logger.dump(model.num_timesteps)
            model.logger.close()
            model._custom_logger = False  # so that it can be trained further
        if self._weights is not None:
            model.policy.load_state_dict(self._weights)
        if self._file:
            store.save(self._trained, self._file.path)

    def _on_rollout_start(self) -> None:
        began = time.monotonic()
        if self.spent * _LOOKS >= self._looks:
            self._looks += 1
            score = self._look()
        elif self._file and began >= self._file.due:
            score = self._score()  # for the file alone: the clock must not change a seeded result
        else:
            return
        if self._file:
            self._file.offer(self._rank(score), began)

    def _on_step(self) -> bool:
        self._bar.update(self.spent)
        return self.spent < 1  # the rest of this rollout would be learnt at a rate of 0

    def _look(self) -> float:
        score = self._score()
        steps, curve = self.model.num_timesteps, self._trained.curve
        curve[:] = [*(point for point in curve if point[0] < steps), (steps, score)]
        if self._tensorboard is not None:
            self.logger.record("wardrop/held_out_score", score)
        if (rank := self._rank(score)) < self._best:
            self._best, self._weights = rank, copy.deepcopy(self.model.policy.state_dict())  # type: ignore[assignment]
        return score

    def _rank(self, score: float) -> float:
        return -self.model.num_timesteps if self._latest else score


def _holds_something(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


class _Checkpoint:
    """The best model so far, on disk. An older file stays until training has gained something.

    Attributes:
        due: When to score again, however far off the next of the regular looks is.
    """

    def __init__(self, trained: TrainedPolicy | control.Learned, path: Path) -> None:
        self._trained, self.path = trained, path
        self._best, self.due = math.inf, math.inf
        check_writable(path)
        if not _holds_something(path):
            store.save(trained, path)

    def offer(self, score: float, began: float) -> None:
        if score < self._best:
            self._best = score
            if self._trained.model.num_timesteps:
                store.save(self._trained, self.path)
        now = time.monotonic()
        self.due = now + max(_PAUSE, 20 * (now - began))  # at most a twentieth of the time
