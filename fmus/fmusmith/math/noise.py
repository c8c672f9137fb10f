"""Seeded noise as a pure function: draw number n of a seed is the same in every back end, and needs no state.

The generator is a Feistel network over two digits below a 26-bit prime. Every intermediate is a whole number under
2**53, so doubles compute it exactly and a trace can record it.
"""

import numpy as np

from fmusmith.math.arrays import Scalar
from fmusmith.math.elementary import cos, floor, log, sqrt

PRIME = 67108859.0
ROUND_KEYS = (41421356.0, 23606797.0, 64575131.0, 31662479.0, 60555127.0, 12310562.0)


def _digit(whole: Scalar) -> Scalar:
    return whole - PRIME * floor(whole / PRIME)


def _scramble(seed: Scalar, draw: Scalar) -> tuple[Scalar, Scalar]:
    low, high, key = _digit(draw), _digit(floor(draw / PRIME) + floor(seed / PRIME) * 8191.0 + draw * 0.0), _digit(seed)
    for round_key in ROUND_KEYS:
        key = _digit(key * 48271.0 + round_key)
        mixed = _digit(low + key)
        square = mixed * mixed
        low, high = _digit(high + _digit(square) + floor(square / PRIME)), low
    return low, high


def uniform(seed: Scalar, draw: Scalar) -> Scalar:
    """Between 0 and 1. `draw` counts the numbers taken so far, and may be an array of such counts."""
    low, high = _scramble(seed, draw)
    return (high + (low + 0.5) / PRIME) / PRIME


def normal(seed: Scalar, draw: Scalar) -> Scalar:
    """With mean 0 and standard deviation 1."""
    low, high = _scramble(seed, draw)
    return sqrt(-2 * log((high + 0.5) / PRIME)) * cos(2 * np.pi / PRIME * low)
