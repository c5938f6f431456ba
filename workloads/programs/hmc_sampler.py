"""Hamiltonian Monte Carlo, written once for PyTorch, JAX and NumPy."""

import argparse
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from draws import Draws
from gaussian import STEP_SIZE, Array, Gradient, ToDevice, shape_of

LEAPFROG_STEPS = 10


class Point(NamedTuple):
    position: Array
    momentum: Array
    log_density: Array
    gradient: Array

    def energy(self) -> Array:
        return 0.5 * (self.momentum * self.momentum).sum() - self.log_density


class Draw(NamedTuple):
    momentum: Array
    step_size: Array
    # The rise in energy up to which the proposal is accepted.
    allowance: Array


def leapfrog(gradient_at: Gradient, point: Point, step_size: Array) -> Point:
    half_step = 0.5 * step_size
    momentum = point.momentum + half_step * point.gradient
    position = point.position + step_size * momentum
    log_density, gradient = gradient_at(position)
    return Point(position, momentum + half_step * gradient, log_density, gradient)


def transition_of(
    gradient_at: Gradient, where: Callable[[Array, Array, Array], Array]
) -> Callable[[Array, Draw], Array]:
    def transition(position: Array, draw: Draw) -> Array:
        start = end = Point(position, draw.momentum, *gradient_at(position))
        for _ in range(LEAPFROG_STEPS):
            end = leapfrog(gradient_at, end, draw.step_size)
        return where(end.energy() - start.energy() < draw.allowance, end.position, position)

    return transition


def draws_for(options: argparse.Namespace, to_device: ToDevice) -> Iterable[Draw]:
    momenta = Draws(seed=1).normal(options.draws, *shape_of(options.dimensions))
    # A fixed step size would bring some directions back to where they began, every time.
    step_sizes = Draws(seed=2).uniform(options.draws, low=0.5 * STEP_SIZE, high=1.5 * STEP_SIZE)
    allowances = -np.log(Draws(seed=3).uniform(options.draws))
    return map(Draw, *(map(to_device, each) for each in (momenta, step_sizes, allowances)))
