"""A rule of your own, in NumPy, playing in `simulate` and in a PettingZoo loop."""

from dataclasses import dataclass

import numpy as np

import wardrop_env as wardrop
from wardrop_env import agents, routing_v0


@dataclass(frozen=True)
class Smith(agents.Rule):
    """Flow leaves each path for every cheaper one, at a rate that grows with the difference."""

    rate: float = 0.5
    feedback = "full"

    def update(self, strategy, state, seen):  # strategy and seen.path_costs are (players, paths)
        saving = seen.path_costs[:, :, None] - seen.path_costs[:, None, :]
        moves = strategy[:, :, None] * np.clip(self.rate * saving, 0, 1) / strategy.shape[1]
        return strategy - moves.sum(axis=2) + moves.sum(axis=1), state


if __name__ == "__main__":
    run = wardrop.simulate("five_players", Smith(), rounds=100, noise=0.1, seed=0)
    print("simulate:  ", run.potential_gap[0, -1])

    env = routing_v0.parallel_env("five_players", noise=0.1, max_cycles=100)
    env.reset(seed=0)
    team = agents.Team(Smith(), env, seed=0)
    while env.agents:
        observations, rewards, _, _, infos = env.step(team.act())
        team.learn(observations, rewards)
    print("PettingZoo:", infos["population_0"]["potential_gap"])
