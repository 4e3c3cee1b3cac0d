"""What each page is shown. A player's view holds nothing of anyone else's moves."""

import time
from typing import Any

import numpy as np

from wardrop_env.play.experiment import Experiment, Person
from wardrop_env.plots.geometry import edge_lines, node_points

_MOST_NAMED = 50  # nodes


def _clock(experiment: Experiment) -> dict[str, Any]:
    deadline = experiment.deadline
    return {
        "version": experiment.version,
        "game": experiment.game.name,
        "phase": experiment.phase,
        "round": experiment.round,
        "rounds": experiment.setup.rounds,
        "seconds_left": deadline and max(0.0, deadline - time.monotonic()),
    }


class Maps:
    """The network as each pair sees it, in a box 1,000 wide or high."""

    def __init__(self, experiment: Experiment) -> None:
        self._game = game = experiment.game
        self._points = 1000 * node_points(game) * [1, -1]
        self._lines = edge_lines(game, self._points, 9 if len(game.nodes) <= _MOST_NAMED else 2)

    def _arrival(self, edge: int) -> str:
        """Where an edge leads, with its number if it has parallel ones."""
        ends = self._game.edges[edge]
        twins = self._game.edges_between(*ends)
        return f"{ends[1]}" + f" (by road {twins.index(edge) + 1})" * (len(twins) > 1)

    def of(self, pair: int) -> dict[str, Any]:
        game, paths = self._game, self._game.paths[pair]
        own = sorted({edge for path in paths for edge in path})
        small = len(game.nodes) <= _MOST_NAMED
        corners = (self._lines if small else self._lines[own]).reshape(-1, 2)
        low, high = corners.min(axis=0), corners.max(axis=0)
        size = max((high - low).max(), 1.0)
        near = ((self._lines > low - size) & (self._lines < high + size)).all(axis=2).any(axis=1)
        lines, points = (((a - low) * 1000 / size).round(1) for a in (self._lines, self._points))
        ends = game.ends.origins[pair], game.ends.destinations[pair]
        return {
            "size": ((high - low) * 1000 / size).tolist(),
            "roads": lines[near].tolist(),
            "nodes": [
                {"name": str(game.nodes[i]), "at": points[i].tolist(), "end": i in ends}
                for i in sorted(range(len(game.nodes)) if small else ends, key=lambda i: i in ends)
            ],
            "origin": str(game.pairs[pair][0]),
            "destination": str(game.pairs[pair][1]),
            "paths": [
                {
                    "nodes": [str(game.pairs[pair][0]), *map(self._arrival, path)],
                    "line": np.vstack(lines[list(path)]).tolist(),
                }
                for path in paths
            ],
        }


def for_player(experiment: Experiment, person: Person, since: int) -> dict[str, Any]:
    """`history` holds the person's own rounds from round `since` on."""
    paths, history = experiment.game.paths[experiment.pair_of(person.seat)], []
    for t in range(max(since, person.since), experiment.round):
        played = experiment.history[t - 1]
        split = played.splits[person.seat, : len(paths)].tolist()
        costs = [float(played.costs[list(path)].sum()) for path in paths]
        missed = (t, person.seat) not in experiment.moves
        history.append(
            {
                "round": t,
                "split": split,
                "costs": costs,
                "cost": float(np.dot(split, costs)),
                "missed": missed,
            }
        )
    move = experiment.moves.get((experiment.round, person.seat))
    split = move or experiment.kept_split(person).tolist()
    return _clock(experiment) | {
        "name": person.name,
        "moved": bool(move),
        "split": split,
        "history": history,
    }


def for_host(experiment: Experiment) -> dict[str, Any]:
    people = [
        {
            "name": person.name,
            "pair": "{} → {}".format(*experiment.game.pairs[experiment.pair_of(person.seat)]),
            "moved": (experiment.round, person.seat) in experiment.moves,
        }
        for person in experiment.people
    ]
    gaps = [played.potential_gap for played in experiment.history]
    return _clock(experiment) | {
        "join": experiment.store.facts["join"],
        "timer": experiment.timer,
        "people": people,
        "gaps": gaps,
    }
