"""Costs that are given by a formula."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wardrop_env.base import checks


class Terms(NamedTuple):
    """A cost in the form that kernels evaluate: piecewise quartic, plus power terms.

    Attributes:
        pieces: Rows (knot, c0, ..., c4), knots rising from 0. From its knot on, a row adds the
            polynomial of `flow - knot`.
        powers: Rows (a, scale, p), each adding `a * (flow / scale) ** p`.
    """

    pieces: Sequence[Sequence[float]]
    powers: Sequence[Sequence[float]] = ()


class Cost(ABC):
    """The base of all cost types."""

    @abstractmethod
    def __call__(self, flow: Any) -> Any:
        """The cost at a flow, or at an array of flows."""

    @abstractmethod
    def terms(self, limit: float) -> Terms:
        """The cost for flows up to `limit`; a `ValueError` if it is negative or falls there."""


@dataclass(frozen=True)
class Affine(Cost):
    """`slope * flow + intercept`."""

    slope: float = 1.0
    intercept: float = 0.0

    def __post_init__(self) -> None:
        checks.number("a cost cannot decrease, so slope", self.slope)
        checks.number("a cost cannot be negative, so intercept", self.intercept)

    def __call__(self, flow: Any) -> Any:
        return self.slope * flow + self.intercept

    def terms(self, limit: float) -> Terms:
        return Terms([(0, self.intercept, self.slope, 0, 0, 0)])


@dataclass(frozen=True)
class Polynomial(Cost):
    """`c0 + c1 * flow + c2 * flow**2 + ...`, from the coefficients `[c0, c1, c2, ...]`."""

    coefficients: Sequence[float]

    def __post_init__(self) -> None:
        values = tuple(checks.number("a coefficient", c, -math.inf) for c in self.coefficients)
        if not values:
            raise ValueError("a polynomial needs at least one coefficient")
        checks.number("a cost cannot be negative, so the first coefficient", values[0])
        object.__setattr__(self, "coefficients", values)

    def __call__(self, flow: Any) -> Any:
        return np.polynomial.polynomial.polyval(flow, self.coefficients)

    def terms(self, limit: float) -> Terms:
        if min(self.coefficients) < 0:
            slope = np.polynomial.Polynomial(self.coefficients).deriv()
            flows = np.clip([0, limit, *slope.deriv().roots().real], 0, limit)
            slopes = slope(flows)
            if slopes.min() < -1e-12 * np.abs(slopes).max():
                raise ValueError(f"the cost decreases at flow {flows[slopes.argmin()]:g}")
        quartic = (*self.coefficients, 0, 0, 0, 0)[:5]
        higher = [(c, 1, p) for p, c in enumerate(self.coefficients) if p > 4 and c]
        return Terms([(0, *quartic)], higher)


@dataclass(frozen=True)
class BPR(Cost):
    """`free_flow * (1 + b * (flow / capacity)**power) + fixed`, after the Bureau of Public Roads.

    `fixed` is a part that congestion does not scale, such as a charge for distance.
    """

    free_flow: float
    capacity: float
    b: float = 0.15
    power: float = 4.0
    fixed: float = 0.0

    def __post_init__(self) -> None:
        vars(self).update(  # as floats, since a float32 would drag the arithmetic down with it
            free_flow=checks.number("free_flow", self.free_flow),
            capacity=checks.positive("capacity", self.capacity),
            b=checks.number("b", self.b),
            power=checks.number("power", self.power),
            fixed=checks.number("fixed", self.fixed),
        )

    def __call__(self, flow: Any) -> Any:
        return self.free_flow * (1 + self.b * (flow / self.capacity) ** self.power) + self.fixed

    def terms(self, limit: float) -> Terms:
        piece = [0, self.free_flow + self.fixed, 0, 0, 0, 0]
        rise = self.free_flow * self.b
        if self.power in (0, 1, 2, 3, 4) and 1e-50 < self.capacity < 1e50:
            piece[1 + int(self.power)] += rise / self.capacity**self.power
            return Terms([piece])
        return Terms([piece], [(rise, self.capacity, self.power)] if rise else ())
