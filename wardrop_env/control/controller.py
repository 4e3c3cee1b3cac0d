"""What a controller is and knows, and the two that decide nothing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from numpy.typing import ArrayLike

from wardrop_env.base.arrays import Floats
from wardrop_env.control.problem import Problem


@dataclass(frozen=True)
class Situation:
    """What a controller knows before it acts, in each run.

    Attributes:
        problem: The problem, without its disturbances.
        t: The coming round, from 1.
        selfish: (runs, paths) the split that the selfish traffic is about to play.
        flows: (runs, edges) the last round's combined flows; zeros before round 1.
        costs: (runs, edges) the costs met in the last round, noise and incidents included.
        expected_costs: (runs, edges) what the cost functions give for those flows.
    """

    problem: Problem
    t: int
    selfish: Floats
    flows: Floats
    costs: Floats
    expected_costs: Floats


class Controller(ABC):
    """Write `act`. A controller that keeps state starts afresh when `seen.t` is 1."""

    @abstractmethod
    def act(self, seen: Situation) -> ArrayLike:
        """The split of the routed traffic: (runs, paths), or (paths,) for all runs."""

    @property
    def name(self) -> str:
        return type(self).__name__


class NoControl(Controller):
    """Route as the selfish traffic does."""

    def act(self, seen: Situation) -> Floats:
        return seen.selfish


class Plan(Controller):
    """Follow fixed splits, of shape (horizon, paths), whatever happens."""

    def __init__(self, splits: ArrayLike) -> None:
        self.splits = splits

    def act(self, seen: Situation) -> Floats:
        if seen.t == 1:
            self._checked = seen.problem.checked_splits(
                self.splits, seen.problem.horizon, "round", "the plan"
            )
        return self._checked[seen.t - 1]
