"""Elementary functions that LLVM can vectorise, each good to about 1e-15.

numba's own `exp` and `log` are library calls, which keep a loop scalar, and those two are most
of a round on a small game.
"""

import math

import numpy as np

from wardrop_env.base.jit import inline

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

# Taylor coefficients, highest power first.
_EXP = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_ATANH = tuple(1 / n for n in range(19, 0, -2))
_SINE = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(19, 0, -2))


@inline
def _horner(coefficients: tuple[float, ...], x: float) -> float:
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = value * x + coefficient
    return value


@inline
def exp(x: float) -> float:
    """e^x for x up to 700. It is 0 below -600, which keeps slow subnormal numbers away."""
    shifted = max(x, -600.0) * (1 / math.log(2)) + _ROUNDER
    n = shifted - _ROUNDER
    rest = max(x, -600.0) - n * _LN2_HIGH - n * _LN2_LOW
    two_to_n = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < -600.0 else _horner(_EXP, rest) * two_to_n


@inline
def log(x: float) -> float:
    """The natural logarithm of a positive normal number."""
    bits = np.float64(x).view(np.int64)
    n = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (n << 52)).view(np.float64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return 2.0 * s * _horner(_ATANH, s * s) + n * math.log(2)


@inline
def sine(x: float) -> float:
    """sin x for x between -pi/2 and pi/2."""
    return x * _horner(_SINE, x * x)
