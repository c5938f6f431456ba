"""Random draws that any language can repeat, so that all variants start from the same numbers."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Draws:
    """SplitMix64. Each call takes the next numbers, and fills its shape row by row."""

    def __init__(self, seed: int) -> None:
        self._state = seed

    def _fractions(self, count: int) -> NDArray[np.float64]:
        gamma = 0x9E3779B97F4A7C15
        bits = np.uint64(self._state) + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(gamma)
        self._state = (self._state + count * gamma) % 2**64
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        bits ^= bits >> np.uint64(31)
        return np.asarray((bits >> np.uint64(11)) / 2**53)

    def uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Floats:
        fractions = self._fractions(math.prod(shape)).reshape(shape)
        return np.asarray(low + (high - low) * fractions, dtype=np.float32)

    def normal(self, *shape: int) -> Floats:
        """By Box and Muller's method, from two fractions each."""
        radial, angular = self._fractions(2 * math.prod(shape)).reshape(-1, 2).T
        normals = np.sqrt(-2 * np.log(1 - radial)) * np.cos(2 * np.pi * angular)
        return np.asarray(normals.reshape(shape), dtype=np.float32)

    def layer(self, outputs: int, inputs: int) -> tuple[Floats, Floats]:
        """A dense layer's weight and bias, spread as PyTorch's are by default."""
        bound = 1 / math.sqrt(inputs)
        weight = self.uniform(outputs, inputs, low=-bound, high=bound)
        return weight, self.uniform(outputs, low=-bound, high=bound)
