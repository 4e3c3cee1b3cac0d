"""How rule-following players are laid out in memory.

A block is a few hundred players of one group, with one rule and equally many paths. Its arrays are
(paths, players * runs), so a rule's loops vectorise with no padding and stay in the cache. The
cuts never depend on the number of runs or threads, so flows are always summed in one order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wardrop_env.agents.compiled import is_compiled
from wardrop_env.agents.rule import Rule, check_rule
from wardrop_env.base import memory
from wardrop_env.base.arrays import Floats, Ints, offsets, owners
from wardrop_env.model import Game
from wardrop_env.world.layers import BYTES_A_SLOT, Layers
from wardrop_env.world.players import Players, Rules

_BLOCK = 1024  # players; a rule in plain NumPy gets all its players at once instead


@dataclass(frozen=True)
class Kind:
    """All the blocks of one group, rule and number of paths."""

    group: int
    rule: Rule
    paths: int
    blocks: range


class Layout:
    """Players sorted into blocks.

    Neighbours in a block who share a pair and a weight form one span, and load the network
    together. A block has a slot for each path of each span, in the order (paths, spans).

    Attributes:
        order: (players,) the players in block order, as indices into `players`.
        numbers: (players,) their numbers, in that order.
        first_player: (blocks + 1,) into `order`.
        first_slot: (blocks + 1,) into `slots`.
        paths: (blocks,) the number of paths.
        size: How many numbers one run's strategies take.
        spans: (players,) each player's span, counted within its block.
        slot_sizes: (slots,) the number of players in each slot's span.
        slot_leaders: (slots,) the first of them, as an index into `players`.
        slot_paths: (slots,) the index of each slot's path in the game.
    """

    def __init__(
        self,
        layers: Layers,
        players: Players,
        rules: Mapping[int, Rules],
        feedback: str | None,
        scales: Floats,
    ) -> None:
        game = layers.game
        self.game, self.layers, self.players, self.scales = game, layers, players, scales
        counts = game.path_set.counts
        self.width = int(counts.max())
        ruled: list[tuple[int, Rule]] = []
        keys = np.zeros((max(rules) + 1, len(counts)), dtype=np.int64)
        for group, given in rules.items():
            distinct, rule_of_pair = distinct_rules(game, given)
            keys[group] = (len(ruled) + rule_of_pair) * (self.width + 1) + counts
            ruled += [(group, check_rule(rule, players.drivers, feedback)) for rule in distinct]

        kinds = np.flatnonzero(present := np.bincount(keys.ravel()))
        kind_of = (np.cumsum(present > 0) - 1)[keys].astype(np.min_scalar_type(len(kinds)))
        one_group = len(rules) == 1
        kind = kind_of[-1][players.pairs] if one_group else kind_of[players.groups, players.pairs]
        self.order = np.argsort(kind, kind="stable")
        self.numbers = players.numbers[self.order]
        self.kinds: list[Kind] = []
        sizes: list[int] = []
        for key, size in zip(kinds.tolist(), np.bincount(kind).tolist(), strict=False):
            (group, rule), paths = ruled[key // (self.width + 1)], key % (self.width + 1)
            if size:
                most = _BLOCK if is_compiled(rule) else size
                own = [min(most, size - start) for start in range(0, size, most)]
                self.kinds.append(
                    Kind(group, rule, paths, range(len(sizes), len(sizes) + len(own)))
                )
                sizes += own
        self.first_player = offsets(sizes)
        self.paths = np.array([kind.paths for kind in self.kinds for _ in kind.blocks])
        self.size = sum(
            size * paths for size, paths in zip(sizes, self.paths.tolist(), strict=True)
        )
        self.groups = np.array([kind.group for kind in self.kinds for _ in kind.blocks])
        self._find_slots(players.pairs[self.order], players.weights[self.order])

    def _find_slots(self, pairs: Ints, weights: np.ndarray) -> None:
        begins = np.ones(len(pairs), dtype=bool)
        begins[1:] = (pairs[1:] != pairs[:-1]) | (weights[1:] != weights[:-1])
        begins[self.first_player[:-1]] = True
        leaders = np.flatnonzero(begins)
        first_span = np.searchsorted(leaders, self.first_player)
        spans_in_block = first_span[1:] - first_span[:-1]
        local = np.arange(len(leaders)) - np.repeat(first_span[:-1], spans_in_block)
        sizes = np.concatenate([leaders[1:], [len(pairs)]]) - leaders
        self.spans = np.repeat(local.astype(np.uint32), sizes)

        self.first_slot = offsets(spans_in_block * self.paths)
        slots = int(self.first_slot[-1])
        memory.require(BYTES_A_SLOT * slots, f"the {slots:,} paths of {len(pairs):,} players")
        block = owners(self.first_slot)
        k, span = np.divmod(np.arange(len(block)) - self.first_slot[block], spans_in_block[block])
        span += first_span[block]
        leader, self.slot_sizes = leaders[span], sizes[span]
        self.slot_leaders = self.order[leader]
        own = pairs[leader]
        self.slot_paths = self.game.path_set.first[own] + k
        self.slots = self.layers.slots(
            self.groups[block], own, self.slot_paths, weights[leader], self.scales[own]
        )

    def members(self, blocks: range) -> Ints:
        """The players of some blocks, as indices into `players`."""
        return self.order[self.first_player[blocks.start] : self.first_player[blocks.stop]]

    def pairs(self, b: int) -> Ints:
        """The pair of each player of block b."""
        return self.players.pairs[self.members(range(b, b + 1))]


def distinct_rules(game: Game, rules: Any) -> tuple[list[Any], Ints]:
    """The different rules, and each pair's index among them."""
    if isinstance(rules, str) or not isinstance(rules, Sequence):
        return [rules], np.zeros(len(game.pairs), dtype=np.int64)
    if len(rules) != len(game.pairs):
        raise ValueError(
            f"give one rule, or one for each of the {len(game.pairs)} pairs, not {len(rules)}"
        )
    known: dict[Any, tuple[int, Rule]] = {}
    keys = (rule if is_compiled(rule) else id(rule) for rule in rules)
    index = [known.setdefault(k, (len(known), r))[0] for k, r in zip(keys, rules, strict=True)]
    return [rule for _, rule in known.values()], np.array(index)
