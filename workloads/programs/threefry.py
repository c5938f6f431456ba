"""JAX's random numbers in NumPy, so that a sampler in PyTorch can use NumPyro's very draws.

A key is two words, along the first axis; any further axes hold many keys.
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from draws import Floats

Keys = NDArray[np.uint32]

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))


def split(keys: Keys, count: int) -> Keys:
    """Threefry-2x32 of 0, 1, 2... under each key. The new keys lie along a new first axis."""
    schedule = keys[0], keys[1], keys[0] ^ keys[1] ^ np.uint32(0x1BD11BDA)
    low = np.add.outer(np.arange(count, dtype=np.uint32), schedule[1])
    high = np.zeros_like(low) + schedule[0]
    for group in range(5):
        for bits in _ROTATIONS[group % 2]:
            high += low
            low = (low << bits | low >> 32 - bits) ^ high
        high += schedule[(group + 1) % 3]
        low += schedule[(group + 2) % 3]
        low += group + 1
    return np.stack([high, low], axis=1)


def uniform(keys: Keys, count: int = 1) -> Floats:
    bits = np.bitwise_xor.reduce(split(keys, count), axis=1)
    return np.asarray((bits >> 9) / 2**23, dtype=np.float32)


def normal(keys: Keys, count: int) -> Floats:
    fractions = uniform(keys, count).astype(np.float64) + 2**-25
    return np.asarray(np.vectorize(NormalDist().inv_cdf)(fractions), dtype=np.float32)
