"""A benchmark of learning rules: the same games, noise and tuning budget for each."""

from wardrop_env.bench.ranking import leaderboard
from wardrop_env.bench.suite import Suite
from wardrop_env.bench.sweep import run

__all__ = ["Suite", "leaderboard", "run"]
