"""Build a game from a networkx graph, with every kind of cost."""

import math

import networkx as nx

import wardrop_env as wardrop
from wardrop_env import costs

graph = nx.DiGraph()
graph.add_edge("home", "bridge", cost=costs.BPR(free_flow=5, capacity=800))
graph.add_edge("home", "ferry", cost=12)
graph.add_edge("bridge", "work", cost=costs.Affine(slope=0.004, intercept=3))
graph.add_edge("bridge", "ferry", cost=costs.Polynomial([1, 0, 2e-6]))
graph.add_edge("ferry", "work", cost=lambda flow: 2 * math.exp(flow / 900))
game = wardrop.Game.from_networkx(graph, demand={("home", "work"): 1500})

equilibrium = wardrop.equilibrium(game)
for path in game.paths[0]:
    print(f"{equilibrium.edge_costs[list(path)].sum():6.2f} minutes by", *game.path_nodes(path))
print("price of anarchy:", wardrop.price_of_anarchy(game))
