"""The learning loop: players who follow rules, round after round."""

from wardrop_env.simulation.run import Run, compare
from wardrop_env.simulation.simulate import simulate

__all__ = ["Run", "compare", "simulate"]
