"""A layout in a number of runs, as the arrays that kernels read."""

import numpy as np

from wardrop_env.agents.compiled import CompiledRule, first_state, is_compiled
from wardrop_env.base import memory
from wardrop_env.base.arrays import Ints, Mask, offsets
from wardrop_env.world import learning
from wardrop_env.world.blocks import Layout
from wardrop_env.world.learning import Blocks
from wardrop_env.world.own_edges import OwnEdges, Sight


def blocks_of(layout: Layout, runs: int) -> Blocks:
    """A `ValueError` if they and the players' habits would not fit in memory."""
    rules, drivers = [kind.rule for kind in layout.kinds], layout.players.drivers
    semi_bandit = any(rule.feedback == "semi_bandit" for rule in rules)
    own_edges = OwnEdges(layout.game) if semi_bandit else None
    table = _table(layout, runs, own_edges)
    lanes, entries, rows, slots = table[-1, learning.LANE_AT :].tolist()
    memory.require(
        8 * (entries + rows + 3 * lanes + 2 * slots * runs) + table[-1, learning.INCIDENCE_AT],
        f"{len(layout.players):,} players in {runs:,} runs at once",
    )
    lists = [rule.parameters() if isinstance(rule, CompiledRule) else [] for rule in rules]
    parameters = np.zeros((len(lists), max(map(len, lists))))
    for row, values in zip(parameters, lists, strict=True):
        row[: len(values)] = values
    spans = layout.spans if drivers else layout.spans[:0]
    columns = (spans[:, None] * np.uint32(runs) + np.arange(runs, dtype=np.uint32)).ravel()
    edges = _edges(layout, runs, table, own_edges) if own_edges else (None, np.zeros(0, bool))
    return Blocks(table, parameters, drivers, columns, layout.slots, layout.slot_sizes, *edges)


def write_addresses(table: Ints, layout: Layout) -> None:
    """An address holds only in the process that made it. A rule in Python has none."""
    for kind in layout.kinds:
        if isinstance(kind.rule, CompiledRule) and is_compiled(kind.rule):
            table[kind.blocks.start : kind.blocks.stop, learning.ADDRESS] = kind.rule.address()


def _table(layout: Layout, runs: int, own_edges: OwnEdges | None) -> Ints:
    table = np.zeros((len(layout.paths) + 1, learning.SLOT_AT + 1), dtype=np.int64)
    for number, kind in enumerate(layout.kinds):
        rule, rows, full, own = kind.rule, 1, False, table[kind.blocks.start : kind.blocks.stop]
        if own_edges and rule.feedback == "semi_bandit":
            own[:, learning.EDGES] = [own_edges.counts[layout.pairs(b)].max() for b in kind.blocks]
        if is_compiled(rule):
            uniform, full = np.full((1, kind.paths), 1 / kind.paths), rule.feedback == "full"
            rows = np.shape(first_state(rule, uniform, uniform))[1]
            rows = max(rows, *own[:, learning.EDGES].tolist())
        own[:, : learning.ADDRESS] = kind.paths, rows, full, number, kind.group
    write_addresses(table, layout)
    lanes = table[:-1, learning.LANES] = np.diff(layout.first_player) * runs
    entries = lanes * layout.paths
    padding = -entries % 8 * layout.players.drivers  # up to the next cache line
    table[:, learning.LANE_AT] = offsets(lanes)
    table[:, learning.STRATEGY_AT] = offsets(entries + padding)
    table[:, learning.STATE_AT] = offsets(lanes * table[:-1, learning.ROWS])
    table[:, learning.INCIDENCE_AT] = offsets(entries * table[:-1, learning.EDGES])
    table[:-1, learning.SPANS] = np.diff(layout.first_slot) // layout.paths
    table[:, learning.SLOT_AT] = layout.first_slot
    return table


def _edges(layout: Layout, runs: int, table: Ints, own_edges: OwnEdges) -> tuple[Sight, Mask]:
    """`Blocks.sight` and `Blocks.incidence`."""
    first = table[:, learning.INCIDENCE_AT]
    incidence = np.empty(first[-1], dtype=bool)
    for b in np.flatnonzero(table[:, learning.EDGES]).tolist():
        shape = table[b, [learning.PATHS, learning.EDGES]].tolist()
        own = own_edges.incidence(layout.pairs(b).repeat(runs), *shape)
        incidence[first[b] : first[b + 1]] = own.transpose(1, 2, 0).ravel()
    players = layout.players[layout.order]
    rows, pairs = (
        layout.layers.first_rows(players.groups, players.pairs),
        players.pairs.repeat(runs),
    )
    cells = (rows[:, None] * runs + np.arange(runs)).ravel()
    return own_edges.sight(pairs, cells, layout.scales[pairs]), incidence
