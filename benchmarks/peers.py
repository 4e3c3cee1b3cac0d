"""The same learning loops in NumPy, scipy.sparse and JAX, all in float64.

Each records the potential and total cost of every round, as `simulate` does. Players are grouped
by their number of paths, with paths on the first axis, so that no work goes into padding.
In JAX, sums between paths and edges are gathers and `segment_sum`, which on these networks are as
fast as a dense matrix or faster, and faster than BCOO and BCSR.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from wardrop_env import costs

jax.config.update("jax_enable_x64", True)
UNCHECKED = "promise_in_bounds"


class Arrays:
    """A game as plain arrays, prepared outside the timing."""

    def __init__(self, game):
        paths = game.path_set
        self.first, self.counts, self.demand = paths.first, paths.counts, game.demand
        ones = np.ones(len(paths.edges))
        index = paths.edges.astype(np.int32), paths.start.astype(np.int32)
        shape = (paths.first[-1], len(game.edges))
        self.incidence = sparse.csr_array((ones, *index), shape=shape)
        self.transposed = self.incidence.T.tocsr()
        self.path_of_entry, self.edge_of_entry = self.incidence.nonzero()
        self.pair_of_path = np.repeat(np.arange(len(self.counts)), self.counts)
        self.scale = 1 / game.normaliser[self.pair_of_path]
        if isinstance(game.costs[0], costs.BPR):
            rows = [
                (c.free_flow + c.fixed, c.free_flow * c.b, c.capacity, c.power) for c in game.costs
            ]
            self.base, self.rise, self.capacity, self.power = np.array(rows).T.copy()
            self.quartic = bool((self.power == 4).all())

    def bpr(self, flows):
        """Edge costs and the potential."""
        load = flows / self.capacity
        delay = self.rise * ((load**2) ** 2 if self.quartic else load**self.power)
        return self.base + delay, flows @ (self.base + delay / (self.power + 1))

    def jax_edge_flows(self, path_flows):
        own = path_flows[self.path_of_entry]
        return jax.ops.segment_sum(own, self.edge_of_entry, len(self.base), mode=UNCHECKED)

    def jax_path_costs(self, edge_costs):
        own, paths = edge_costs[self.edge_of_entry], len(self.scale)
        return jax.ops.segment_sum(
            own, self.path_of_entry, paths, indices_are_sorted=True, mode=UNCHECKED
        )

    def driver_groups(self, players):
        """For each number of paths: it, and its drivers' first paths and weights."""
        own = [(k, self.counts[players.pairs] == k) for k in np.unique(self.counts).tolist()]
        return [(k, self.first[players.pairs[mask]], players.weights[mask]) for k, mask in own]


def hedge_sparse(a, rounds):
    groups = [np.flatnonzero(a.counts == k) for k in np.unique(a.counts)]
    order = [a.first[pairs] + np.arange(a.counts[pairs[0]])[:, None] for pairs in groups]
    flat = np.concatenate([block.ravel() for block in order])
    incidence, scale = a.incidence[flat], a.scale[flat]
    transposed = incidence.T.tocsr()
    logits, path_flows = np.zeros(len(flat)), np.empty(len(flat))
    cuts = np.cumsum([block.size for block in order])[:-1]
    views = [
        (z.reshape(block.shape), x.reshape(block.shape), a.demand[pairs])
        for z, x, block, pairs in zip(
            np.split(logits, cuts), np.split(path_flows, cuts), order, groups, strict=True
        )
    ]

    def play():
        scores, logits[:] = np.empty((2, rounds)), 0
        for t in range(rounds):
            for z, _, _ in views:
                z -= z.max(axis=0)
            np.exp(logits, out=path_flows)
            for _, x, demand in views:
                x *= demand / x.sum(axis=0)
            flows = transposed @ path_flows
            edge_costs, scores[0, t] = a.bpr(flows)
            scores[1, t] = flows @ edge_costs
            logits[:] -= (t + 1) ** -0.5 * scale * (incidence @ edge_costs)
        return scores

    return play


def hedge_runs_numpy(game, a, runs, rounds, noise):
    """`two_populations`, with rates t^-0.3 and t^-0.4 on raw costs."""
    rng, incidence = np.random.Generator(np.random.SFC64(0)), a.incidence.toarray()
    c = np.array([(*cost.coefficients, 0, 0, 0)[:4] for cost in game.costs]).T[:, :, None]
    area = c / np.arange(1, 5)[:, None, None]
    logits, scores = np.zeros((2, 3, runs)), np.empty((2, rounds, runs))
    decay = np.array([0.3, 0.4])[:, None, None]
    for t in range(rounds):
        logits -= logits.max(axis=1, keepdims=True)
        shares = np.exp(logits)
        shares /= shares.sum(axis=1, keepdims=True)
        x = incidence.T @ shares.reshape(6, runs)
        edge_costs = c[0] + x * (c[1] + x * (c[2] + x * c[3]))
        scores[0, t] = np.einsum(
            "er,er->r", x, area[0] + x * (area[1] + x * (area[2] + x * area[3]))
        )
        scores[1, t] = np.einsum("er,er->r", x, edge_costs)
        edge_costs += noise * rng.standard_normal(x.shape)
        logits -= (t + 1.0) ** -decay * (incidence @ edge_costs).reshape(logits.shape)
    return scores


def lri_numpy(a, groups, rounds, step=0.05, ceiling=3.0):
    rng, scores = np.random.Generator(np.random.SFC64(0)), np.empty((2, rounds))
    strategies = [np.full((k, len(first)), 1 / k) for k, first, _ in groups]
    lanes = [np.arange(len(first)) for _, first, _ in groups]
    for t in range(rounds):
        path_flows, taken = np.zeros(len(a.scale)), []
        for q, (k, first, weights) in zip(strategies, groups, strict=True):
            left, choice = rng.random(len(first)), np.zeros(len(first), dtype=np.int8)
            for share in q[: k - 1]:
                left -= share
                choice += left >= 0
            taken.append((choice, first + choice))
            path_flows += np.bincount(taken[-1][1], weights, len(path_flows))
        flows = a.transposed @ path_flows
        edge_costs, scores[0, t] = a.bpr(flows)
        scores[1, t] = flows @ edge_costs
        gains = step * (1 - np.clip(a.incidence @ edge_costs * a.scale / ceiling, 0, 1))
        for q, lane, (choice, path) in zip(strategies, lanes, taken, strict=True):
            gain = gains[path]
            q *= 1 - gain
            q[choice, lane] += gain
    return scores


def lri_jax(a, groups, rounds, step=0.05, ceiling=3.0):
    def one_round(strategies, key):
        path_flows, choices = jnp.zeros(len(a.scale)), []
        for q, own, (k, first, weights) in zip(
            strategies, jax.random.split(key, len(groups)), groups, strict=True
        ):
            left, choice = jax.random.uniform(own, first.shape, jnp.float32), 0
            for path in range(k - 1):
                left = left - q[path]
                choice = choice + (left >= 0)
            choices.append(choice)
            path_flows = path_flows.at[first + choice].add(weights, mode=UNCHECKED)
        flows = a.jax_edge_flows(path_flows)
        edge_costs, potential = a.bpr(flows)
        gains = step * (1 - jnp.clip(a.jax_path_costs(edge_costs) * a.scale / ceiling, 0, 1))
        updated = [
            q + gains[first + choice] * ((jnp.arange(k)[:, None] == choice) - q)
            for q, choice, (k, first, _) in zip(strategies, choices, groups, strict=True)
        ]
        return updated, jnp.array([potential, flows @ edge_costs])

    @jax.jit
    def play(key):
        start = [jnp.full((k, len(first)), 1 / k) for k, first, _ in groups]
        return jax.lax.scan(one_round, start, jax.random.split(key, rounds))[1].T

    return lambda: np.asarray(play(jax.random.key(0)))
