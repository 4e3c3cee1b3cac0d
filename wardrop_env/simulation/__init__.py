"""The learning loop: players who follow rules, round after round."""

from wardrop_env.simulation.batches import simulate
from wardrop_env.simulation.run import Run, compare

__all__ = ["Run", "compare", "simulate"]
