"""Error bars."""

from typing import Any

import numpy as np

from wardrop_env.base.arrays import Floats


def half_width(samples: Floats) -> Any:
    """Half of Student's 95% interval for the mean along the first axis; NaN for one sample."""
    from scipy.special import stdtrit

    if (count := len(samples)) < 2:
        return np.full(np.shape(samples)[1:], np.nan)[()]
    return stdtrit(count - 1, 0.975) * np.std(samples, axis=0, ddof=1) / np.sqrt(count)
