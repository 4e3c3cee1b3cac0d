"""A controller's situation as an observation, and its action as a split."""

import numpy as np

from wardrop_env.base import checks
from wardrop_env.base.arrays import Floats
from wardrop_env.base.jit import kernel
from wardrop_env.base.simplex import project, softmax
from wardrop_env.control.controller import Situation
from wardrop_env.engine.roads import edge_flows, path_costs
from wardrop_env.game import Game

BOUND = 10.0  # observations are clipped here
_SHARPNESS = 3.0  # an edge weight of 1 multiplies the share of paths on that edge by e^-3


class ActionMap:
    """Actions from -1 to 1 as splits. Zeros give the uniform split.

    Args:
        kind: `"paths"`: a number for each path, and each pair plays the nearest split.
            `"edges"`: a weight w for each edge, and a path's share is in proportion to
            exp(-3 × the sum of its weights).
    """

    def __init__(self, game: Game, kind: str) -> None:
        self.game, self.kind = game, checks.one_of("action", kind, ["paths", "edges"])
        self.size = len(game.edges) if kind == "edges" else int(game.path_set.first[-1])

    def splits(self, actions: Floats) -> Floats:
        """(runs, size) to (runs, paths)."""
        scores = np.array(actions.T, dtype=np.float64, order="C")
        if self.kind == "edges":
            scores = path_costs(self.game, -_SHARPNESS * scores)
        _to_splits(self.game.path_set.first, scores, self.kind == "edges")
        return scores.T


@kernel
def _to_splits(first: np.ndarray, scores: Floats, logits: bool) -> None:
    for pair in range(len(first) - 1):
        own = scores[first[pair] : first[pair + 1]]
        if logits:
            softmax(own, own)
        else:
            project(own)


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
