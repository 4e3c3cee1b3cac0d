"""Solve a game, and watch two rules learn its equilibrium under noise."""

import wardrop_env as wardrop
from wardrop_env import agents

game = wardrop.load("two_populations")
print(wardrop.equilibrium(game))
print("price of anarchy:", wardrop.price_of_anarchy(game))

hedge = wardrop.simulate(game, agents.Hedge(), rounds=1000, runs=100, noise=0.1, seed=0)
lri = wardrop.simulate(game, agents.LRI(), rounds=1000, runs=100, noise=0.1, drivers=1000, seed=0)
print(wardrop.compare([hedge, lri]))
