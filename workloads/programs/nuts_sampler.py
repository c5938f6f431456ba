"""The No-U-Turn sampler with its tree built by recursion, written once for PyTorch and JAX.

It makes each choice as NumPyro does, and from the same draw, so both visit the same positions.
"""

import argparse
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import threefry
from draws import Floats
from gaussian import STEP_SIZE, Array, ToDevice, shape_of
from hmc_sampler import Point

DEEPEST_TREE = 7
DIVERGENT_ENERGY = 1000.0

Leapfrog = Callable[[Point, Array], Point]


class Draw(NamedTuple):
    """All but the momentum are fractions of 1: one for each doubling, or for each leaf."""

    momentum: Array
    directions: Floats
    doublings: Floats
    leaves: Floats


class Span(NamedTuple):
    """A stretch of the trajectory."""

    first: Point
    last: Point
    momentum_sum: Array

    def followed_by(self, other: "Span") -> "Span":
        return Span(self.first, other.last, self.momentum_sum + other.momentum_sum)

    def reversed(self) -> "Span":
        return Span(self.last, self.first, self.momentum_sum)

    def turns(self) -> bool:
        ends = self.first.momentum, self.last.momentum
        heading = self.momentum_sum - 0.5 * (ends[0] + ends[1])
        return any((momentum * heading).sum() <= 0 for momentum in ends)


@dataclass
class Doubling:
    """Builds the new half of a trajectory, and picks one of its points by their weights."""

    leapfrog: Leapfrog
    step_size: Array
    start_energy: float
    fractions: Iterator[float]
    log_weight: float = -math.inf
    chosen: Point | None = None

    def grow(self, after: Point, depth: int) -> Span | None:
        """The next 2**depth points, or None if they diverge or turn back."""
        if depth == 0:
            return self.leaf(after)
        inner = self.grow(after, depth - 1)
        outer = inner and self.grow(inner.last, depth - 1)
        if inner is None or outer is None:
            return None
        whole = inner.followed_by(outer)
        return None if whole.turns() else whole

    def leaf(self, after: Point) -> Span | None:
        point = self.leapfrog(after, self.step_size)
        log_weight = self.start_energy - float(point.energy())
        if not log_weight >= -DIVERGENT_ENERGY:
            return None
        self.log_weight = float(np.logaddexp(self.log_weight, log_weight))
        if next(self.fractions) < math.exp(log_weight - self.log_weight):
            self.chosen = point
        return Span(point, point, point.momentum)


def transition_of(leapfrog: Leapfrog, to_device: ToDevice) -> Callable[[Point, Draw], Point]:
    forward, backward = to_device(np.array([STEP_SIZE, -STEP_SIZE], np.float32))

    def transition(chosen: Point, draw: Draw) -> Point:
        start = chosen._replace(momentum=draw.momentum)
        energy, log_weight = float(start.energy()), 0.0
        trajectory, step_size = Span(start, start, start.momentum), forward
        leaves = iter(draw.leaves)
        for depth in range(DEEPEST_TREE):
            wanted = forward if draw.directions[depth] < 0.5 else backward
            if wanted is not step_size:
                trajectory, step_size = trajectory.reversed(), wanted
            doubling = Doubling(leapfrog, step_size, energy, leaves)
            half = doubling.grow(trajectory.last, depth)
            if half is None or doubling.chosen is None:
                break
            if draw.doublings[depth] < math.exp(min(doubling.log_weight - log_weight, 0)):
                chosen = doubling.chosen
            log_weight = float(np.logaddexp(log_weight, doubling.log_weight))
            trajectory = trajectory.followed_by(half)
            if trajectory.turns():
                break
        return chosen

    return transition


def step_keys(count: int) -> threefry.Keys:
    """A JAX key for each step, in rows."""
    return threefry.split(np.array([0, 1], np.uint32), count)


def draws_for(options: argparse.Namespace, to_device: ToDevice) -> Iterable[Draw]:
    """Splits each step's key in the order that NumPyro does."""
    _, momentum_key, key = threefry.split(step_keys(options.draws).T, 3)
    directions, doublings, leaves = [], [], []
    for depth in range(DEEPEST_TREE):
        key, direction_key, doubling_key = threefry.split(key, 3)
        subtree_key, choice_key = threefry.split(doubling_key, 2)
        directions.append(threefry.uniform(direction_key))
        doublings.append(threefry.uniform(choice_key))
        for _ in range(2**depth):
            subtree_key, leaf_key = threefry.split(subtree_key, 2)
            leaves.append(threefry.uniform(leaf_key))
    momenta = threefry.normal(momentum_key, options.dimensions).T
    momenta = np.ascontiguousarray(momenta).reshape(-1, *shape_of(options.dimensions))
    fractions = (np.concatenate(each).T for each in (directions, doublings, leaves))
    return map(Draw, map(to_device, momenta), *fractions)
