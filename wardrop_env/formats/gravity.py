"""Demand for a network that has no trip table."""

import numpy as np

from wardrop_env.base.arrays import Floats


def gravity_demand(
    points: Floats, pairs: int, trips: float, rng: np.random.Generator
) -> dict[tuple, float]:
    """`trips` shared among random pairs of points, by their random sizes and their distance."""
    count = len(points)
    origins, others = np.divmod(np.sort(rng.choice(count * (count - 1), pairs, False)), count - 1)
    destinations = others + (others >= origins)
    sizes = rng.lognormal(0, 0.5, count)
    distances = np.hypot(*(points[origins] - points[destinations]).T)
    pull = sizes[origins] * sizes[destinations] * np.exp(-0.5 * distances / (distances.mean() or 1))
    # Six digits hide last-bit differences between platforms, which would change the fingerprint.
    flows = [float(f"{flow:.6g}") for flow in trips * pull / pull.sum()]
    return dict(zip(zip(origins.tolist(), destinations.tolist(), strict=True), flows, strict=True))
