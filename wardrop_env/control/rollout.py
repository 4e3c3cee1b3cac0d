"""Kernels that play a plan forward in the world, and carry its gradient back.

Selfish traffic is one population a pair here, so a plan has the traffic's own layout: one slot
a path, block by block.
"""

from typing import NamedTuple

import numpy as np

from wardrop_env.agents.compiled import Round, Step
from wardrop_env.base.arrays import Floats, Ints
from wardrop_env.base.jit import call, flat, inline, int64, kernel, lean, window
from wardrop_env.base.simplex import project
from wardrop_env.costs.table import evaluate
from wardrop_env.world.learning import KIND, LANES, PATHS, SLOT_AT, Spare, learn
from wardrop_env.world.loading.base import TIME
from wardrop_env.world.loading.slots import Slots, add_up, deposit, push_down, withdraw
from wardrop_env.world.rounds import Arrays, clear, drive


class Tape(NamedTuple):
    """What a forward pass starts from and leaves for the backward pass."""

    routed: Slots  # weighted by the routed demand
    seen: Slots  # weighted by the factors on the costs that learners see; its scales are 1
    reverse: Ints  # (blocks,) the address of each block's `reverse` kernel
    first_state: Floats
    strategies: Floats  # (horizon + 1, slots); row 0 is the start
    flows: Floats  # (horizon, edges)
    factors: Floats  # (horizon, edges) on the costs
    scales: Floats  # (horizon,) on the demand
    work: Floats  # (3, slots)


@inline
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@lean
def forward(a: Arrays, tape: Tape, plan: Floats, t: int, spare: Spare) -> float:
    """The total cost of playing `plan`, (rounds, slots), from round t on, at the usual demand."""
    (rounds, slots), total, blocks = plan.shape, 0.0, len(a.blocks.table) - 1
    _copy(tape.strategies[0], a.habits.strategies)
    _copy(tape.first_state, a.habits.states)
    for i in range(rounds):
        _copy(tape.factors[i], flat(a.now.factors))
        a.now.demand[0] = tape.scales[i]
        clear(a.roads)
        deposit(a.roads.loads, tape.routed, window(plan, i * slots, (slots, 1)))
        drive(a, t + i)
        learn(a.blocks, a.habits, a.roads.felt, a.now.learning, int64(0), blocks, t + i, spare)
        _copy(flat(a.roads.flows), tape.flows[i])
        _copy(a.habits.strategies, tape.strategies[i + 1])
        total += a.roads.totals[TIME, 0] / tape.scales[i]
    return total


@lean
def backward(a: Arrays, tape: Tape, t: int, prices: Floats) -> None:
    """After `forward`: what one more unit of flow on each path in each round adds to the total
    cost, then and later. Its segment sums are the forward ones, transposed."""
    (rounds, slots), table, count = prices.shape, a.blocks.table, a.blocks.parameters.shape[1]
    joins, edges, d_strategy = a.network.joins, len(a.roads.flows), tape.work[0]
    values = window(a.roads.loads, 0, (edges + 1 + len(joins), 1))
    choices, keys = flat(a.habits.choices), flat(a.habits.keys)
    no_edges = window(tape.work, 0, (0, 0)), window(a.blocks.incidence, 0, (0, 0, 0))
    flat(tape.work)[:] = 0.0
    for i in range(rounds - 1, -1, -1):
        for b in range(len(table) - 1):
            at, shape = table[b, SLOT_AT], (table[b, PATHS], table[b, LANES])
            step = Step(
                window(tape.strategies, i * slots + at, shape),
                window(tape.strategies, (i + 1) * slots + at, shape),
                window(tape.work, at, shape),
                window(tape.work, slots + at, shape),
            )
            d_costs = window(tape.work, 2 * slots + at, shape)
            seen = Round(t + i, d_costs, window(tape.work, 0, (0,)), choices, keys, *no_edges)
            parameters = window(a.blocks.parameters, table[b, KIND] * count, (count,))
            call(tape.reverse[b], (step, seen, parameters))
        flat(values)[:] = 0.0
        deposit(values, tape.seen, window(tape.work, 2 * slots, (slots, 1)))
        push_down(joins, values)
        for edge, flow in enumerate(tape.flows[i]):
            cost, slope, _ = evaluate(a.now.table, edge, flow)
            later = tape.scales[i] * values[edge, 0]
            values[edge, 0] = tape.factors[i, edge] * (cost + slope * (flow + later))
        values[edges, 0] = 0.0  # the empty segment
        add_up(joins, values)
        own = window(prices, i * slots, (slots, 1))
        withdraw(values, tape.seen, own, int64(0), slots)
        for slot in range(slots):
            d_strategy[slot] += a.blocks.slots.weights[slot] * own[slot, 0]


@kernel
def descend(blocks: Ints, plan: Floats, prices: Floats, steps: Floats, out: Floats) -> None:
    """A Euclidean mirror step on every split of a plan, with a step size for each slot."""
    rounds, slots = plan.shape
    for i in range(rounds):
        for slot in range(slots):
            out[i, slot] = plan[i, slot] - steps[slot] * prices[i, slot]
        for b in range(len(blocks) - 1):
            project(
                window(out, i * slots + blocks[b, SLOT_AT], (blocks[b, PATHS], blocks[b, LANES]))
            )


@kernel
def curvature(
    plan: Floats, moved: Floats, prices: Floats, new_prices: Floats, demand: Floats, units: Floats
) -> tuple[float, float]:
    """For a move: its squared length, and how far the gradient rose along it."""
    lengths, rises = np.zeros(plan.shape[1]), np.zeros(plan.shape[1])
    for i in range(len(plan)):
        for slot in range(plan.shape[1]):
            change = moved[i, slot] - plan[i, slot]
            lengths[slot] += change * change
            rises[slot] += change * (new_prices[i, slot] - prices[i, slot])
    length = rise = 0.0
    for slot in range(plan.shape[1]):
        length += lengths[slot] * demand[slot] / units[slot]
        rise += rises[slot] * demand[slot]
    return length, rise
