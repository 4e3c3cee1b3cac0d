"""Training with Stable-Baselines3, and saved policies. Needs the `rl` extra."""

from wardrop_env.base import checks

checks.extra("rl", "stable_baselines3", "sb3_contrib")

from wardrop_env.envs.policies import TrainedPolicy  # noqa: E402
from wardrop_env.training.callbacks import GapCallback, ScoreCallback  # noqa: E402
from wardrop_env.training.controllers import control_env, train_controller  # noqa: E402
from wardrop_env.training.drivers import train_drivers  # noqa: E402
from wardrop_env.training.en_route import train_en_route  # noqa: E402
from wardrop_env.training.path_policy import PathPolicy  # noqa: E402
from wardrop_env.training.store import load, save  # noqa: E402
from wardrop_env.training.turn_policy import TurnPolicy  # noqa: E402

__all__ = [
    "GapCallback",
    "PathPolicy",
    "ScoreCallback",
    "TrainedPolicy",
    "TurnPolicy",
    "control_env",
    "load",
    "save",
    "train_controller",
    "train_drivers",
    "train_en_route",
]
