"""A controller's situation as an observation, and its action as a split."""

import numpy as np

from wardrop_env.base import checks
from wardrop_env.base.arrays import Floats
from wardrop_env.base.jit import kernel
from wardrop_env.base.simplex import project
from wardrop_env.control.controller import Situation
from wardrop_env.engine.roads import edge_flows, path_costs
from wardrop_env.game import Game

BOUND = 10.0  # observations are clipped here


class ActionMap:
    """Actions from -1 to 1 as splits.

    Args:
        kind: `"paths"`: a number for each path, and each pair plays the nearest split, so zeros
            are the uniform one. `"edges"`: a weight for each edge, which acts as a toll. A path's
            number is then its selfish share less the sum of its weights, so zeros are `NoControl`.
    """

    def __init__(self, game: Game, kind: str) -> None:
        self.game, self.kind = game, checks.one_of("action", kind, ["paths", "edges"])
        self.size = len(game.edges) if kind == "edges" else int(game.path_set.first[-1])

    def splits(self, actions: Floats, selfish: Floats | float = 0.0) -> Floats:
        """(runs, size) to (runs, paths), given the selfish split if it is known."""
        scores = np.array(actions.T, dtype=np.float64, order="C")
        if self.kind == "edges":
            scores = path_costs(self.game, -scores)
            scores += np.transpose(selfish)
        _project_pairs(self.game.path_set.first, scores)
        return scores.T


@kernel
def _project_pairs(first: np.ndarray, scores: Floats) -> None:
    for pair in range(len(first) - 1):
        project(scores[first[pair] : first[pair + 1]])


def observe(seen: Situation, actions: ActionMap) -> np.ndarray:
    """(runs, 2 + action size + 2 × edges) float32; `docs/control.md` lists the fields."""
    problem, game = seen.problem, seen.problem.game
    edges, solution = len(game.edges), game.equilibrium()
    flow_unit = solution.edge_flows + solution.edge_flows.sum() / edges
    out = np.empty((len(seen.selfish), 2 + actions.size + 2 * edges), dtype=np.float32)
    out[:, 0], out[:, 1] = 1 - 2 * (seen.t - 1) / problem.horizon, 1 / seen.t
    if actions.kind == "paths":
        out[:, 2 : -2 * edges] = seen.selfish - problem.uniform_split
    else:
        coming = edge_flows(game, (seen.selfish * (problem.selfish + problem.routed)).T).T
        out[:, 2 : -2 * edges] = (coming - solution.edge_flows) / flow_unit
    out[:, -2 * edges : -edges] = (seen.flows - solution.edge_flows) / flow_unit * (seen.t > 1)
    cost_unit = seen.expected_costs + 0.1 * (solution.edge_costs.sum() / edges or 1.0)
    out[:, -edges:] = (seen.costs - seen.expected_costs) / cost_unit
    return np.clip(out, -BOUND, BOUND, out=out)
