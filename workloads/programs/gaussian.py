"""The distribution that `hmc`, `nuts` and `logp` work on, and the timing of their steps.

Arrays are touched only through operators here, so PyTorch, JAX and NumPy all run this same code.
"""

import argparse
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from draws import Draws, Floats
from timing import FIRST_STEPS, Framework, measure, option_parser, positive_integer

Array = Any
ToDevice = Callable[[Floats], Array]
# From a position to its log density and that density's gradient.
Gradient = Callable[[Array], tuple[Array, Array]]

# Each coordinate has this mean and a variance of 1, and any two have this correlation.
MEAN = 1.0
CORRELATION = 0.8
STEP_SIZE = 0.2
# Draws are made before the clock starts. A run that is only timed goes round this many.
REUSED_DRAWS = 1024


def log_density_on(dimensions: int, to_device: ToDevice) -> Callable[[Array], Array]:
    if dimensions == 1:
        return lambda x: -0.5 * (x - MEAN) ** 2
    covariance = (1 - CORRELATION) * np.eye(dimensions) + CORRELATION
    precision = to_device(np.linalg.inv(covariance).astype(np.float32))

    def log_density(x: Array) -> Array:
        centred = x - MEAN
        return -0.5 * (centred @ (precision @ centred))

    return log_density


def shape_of(dimensions: int) -> tuple[int, ...]:
    return () if dimensions == 1 else (dimensions,)


def start_position(dimensions: int) -> Floats:
    """Not the mode, from which a proposal in many dimensions is seldom accepted."""
    return Draws(seed=4).uniform(*shape_of(dimensions), low=-0.8, high=0.8)


def parse_options(
    description: str | None, variants: Sequence[str], dimensions: int
) -> argparse.Namespace:
    parser = option_parser(description, variants)
    parser.add_argument("--dimensions", type=positive_integer, default=dimensions)
    parser.add_argument("--moments", action="store_true", help="estimate them; this is timed too")
    options = parser.parse_args()
    if options.moments and (options.steps or 0) < 2:
        parser.error("--moments needs --steps of 2 or more, so that each step has its own draws")
    options.draws = FIRST_STEPS + options.steps if options.moments else REUSED_DRAWS
    return options


def moments_of(samples: Floats) -> dict[str, float]:
    """Each is the average over all coordinates, or over all pairs of them."""
    moments = {"mean": float(samples.mean()), "variance": float(samples.var(axis=0).mean())}
    if samples.shape[1] > 1:
        pairs = np.triu_indices(samples.shape[1], k=1)
        moments["correlation"] = float(np.asarray(np.corrcoef(samples.T))[pairs].mean())
    return moments


def measure_chain(
    options: argparse.Namespace,
    framework: Framework,
    transition: Callable[[Any, Any], Any],
    state: Any,
    draws: Iterable[Any],
    position_of: Callable[[Any], Array] = lambda state: state,
) -> None:
    """A step is `state = transition(state, draw)`."""
    endless_draws = itertools.cycle(list(draws))
    samples = []

    def step() -> Array:
        nonlocal state
        state = transition(state, next(endless_draws))
        return position_of(state)

    def coordinates(position: Array) -> Floats:
        return np.array(position.tolist(), np.float32, ndmin=1)

    def keep(position: Array) -> None:
        samples.append(coordinates(position))

    measure(
        options,
        framework,
        step,
        values_of=lambda position: [*coordinates(position)[:3], coordinates(position).mean()],
        watch=keep if options.moments else None,
        summary=lambda: {"moments": moments_of(np.stack(samples))} if samples else {},
    )


def measure_gradient(
    options: argparse.Namespace, framework: Framework, gradient_at: Gradient, to_device: ToDevice
) -> None:
    """A step is one call of `gradient_at` on a scalar."""
    positions = itertools.cycle([to_device(x) for x in Draws(seed=1).normal(FIRST_STEPS)])
    measure(options, framework, lambda: gradient_at(next(positions)), values_of=lambda pair: pair)
