"""The routing game as a multi-agent environment, in four interfaces.

All take the keywords of `Settings`. The version changes only when seeded behaviour does.
"""

from typing import TYPE_CHECKING, Any

from wardrop_env.base import checks
from wardrop_env.base.names import construct
from wardrop_env.envs.aec import RoutingAECEnv
from wardrop_env.envs.batch import Batch
from wardrop_env.envs.parallel import RoutingEnv
from wardrop_env.envs.settings import Settings
from wardrop_env.envs.vector import RoutingVectorEnv
from wardrop_env.games import GameLike

if TYPE_CHECKING:
    from wardrop_env.envs.sb3 import RoutingVecEnv

__all__ = ["Settings", "env", "parallel_env", "sb3_env", "vector_env"]


def parallel_env(
    game: GameLike = "braess",
    *,
    action_mask: str | None = None,
    own_spaces: bool = False,
    run: int = 0,
    **settings: Any,
) -> RoutingEnv:
    """A PettingZoo `ParallelEnv`.

    Args:
        action_mask: Put a mask of the real paths in each `"info"` or each `"observation"`.
        own_spaces: Size each agent's spaces to its own pair, and name agents by pair.
        run: Which run of the seed to play, as numbered in `simulate` and `vector_env`.
    """
    runs = [checks.whole("run", run, least=0)]
    batch = Batch(construct(Settings, {"game": game, **settings}), runs)
    return RoutingEnv(batch, action_mask, own_spaces)


def env(game: GameLike = "braess", **settings: Any) -> RoutingAECEnv:
    """A PettingZoo `AECEnv`, with the keywords of `parallel_env`."""
    return RoutingAECEnv(parallel_env(game, **settings))


def vector_env(num_envs: int = 1, game: GameLike = "braess", **settings: Any) -> RoutingVectorEnv:
    """Many environments in lockstep, on arrays of shape (envs, players, ...).

    Environment i equals `parallel_env(run=i)` under the same seed.
    """
    runs = range(checks.whole("num_envs", num_envs))
    return RoutingVectorEnv(Batch(construct(Settings, {"game": game, **settings}), runs))


def sb3_env(num_envs: int = 1, game: GameLike = "braess", **settings: Any) -> "RoutingVecEnv":
    """A Stable-Baselines3 `VecEnv` with one slot for each player of each environment."""
    checks.extra("rl", "stable_baselines3")
    from wardrop_env.envs.sb3 import RoutingVecEnv

    return RoutingVecEnv(vector_env(num_envs, game, **settings))
