"""The replay buffer, which lives on the host, and the batches that are drawn from it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sac_problem import LARGEST_SHIFT

Array = Any

CAPACITY_BYTES = 2**30
MOST_TRANSITIONS = 1_000_000


class Batch(NamedTuple):
    """Transitions, with all the draws that learning from them needs."""

    observation: Array
    action: Array
    reward: Array
    following: Array
    # 0 where the following state is terminal, else 1.
    continues: Array
    # [2, batch, action]: for the action in the following state, and for the one in this state.
    noise: Array
    # [critic, 2]: the target critics that each critic of an ensemble learns from.
    pairs: Array = None
    # [2, batch, 2]: how far down and right to move the crop of each observation and following one.
    shifts: Array = None


class Replay:
    """Keeps the latest transitions."""

    def __init__(self, observation: NDArray[Any], actions: int, rng: np.random.Generator) -> None:
        self.capacity = min(MOST_TRANSITIONS, CAPACITY_BYTES // (2 * observation.nbytes))
        seen = (observation.shape, observation.dtype)
        kinds = seen, ((actions,), np.float32), ((), np.float32), seen, ((), np.float32)
        self.columns = [np.empty((self.capacity, *shape), dtype) for shape, dtype in kinds]
        self.actions, self.rng, self.added = actions, rng, 0

    def add(self, *transition: Any) -> None:
        for column, value in zip(self.columns, transition, strict=True):
            column[self.added % self.capacity] = value
        self.added += 1

    def sample(self, size: int, critics: int) -> Batch:
        rows = self.rng.integers(min(self.added, self.capacity), size=size)
        observation, action, reward, following, continues = (each[rows] for each in self.columns)
        noise = self.rng.standard_normal((2, size, self.actions), np.float32)
        batch = Batch(observation, action, reward, following, continues, noise)
        if critics > 2:
            orders = self.rng.random((critics, critics)).argsort(axis=1)
            batch = batch._replace(pairs=orders[:, :2].astype(np.int32))
        if observation.dtype == np.uint8:
            shifts = self.rng.integers(-LARGEST_SHIFT, LARGEST_SHIFT + 1, (2, size, 2), np.int32)
            batch = batch._replace(shifts=shifts)
        return batch


def augment_on_host(batch: Batch) -> Batch:
    """The naive way: each image becomes floats, and is then padded and cropped on its own."""

    def shift(images: Array, shifts: Array) -> Array:
        side, margin = images.shape[-1], (LARGEST_SHIFT, LARGEST_SHIFT)
        shifted = []
        for image, (top, left) in zip(images, shifts + LARGEST_SHIFT, strict=True):
            padded = np.pad(image.astype(np.float32), ((0, 0), margin, margin), mode="edge")
            shifted.append(padded[:, top : top + side, left : left + side])
        return np.stack(shifted)

    return batch._replace(
        observation=shift(batch.observation, batch.shifts[0]),
        following=shift(batch.following, batch.shifts[1]),
        shifts=None,
    )
