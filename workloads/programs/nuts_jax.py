"""NUTS on a Gaussian in JAX. Python builds the tree, so only its leapfrog can be jitted."""

import jax

from gaussian import log_density_on, measure_chain, parse_options, start_position
from hmc_sampler import Point, leapfrog
from jax_tools import start_jax
from nuts_sampler import draws_for, transition_of

options = parse_options(__doc__, ["jax-eager", "jax-jit-leapfrog"], 250)
framework = start_jax(options)
gradient_at = jax.value_and_grad(log_density_on(options.dimensions, jax.device_put))


def advance(point: Point, step_size: jax.Array) -> Point:
    return leapfrog(gradient_at, point, step_size)


if options.variant == "jax-jit-leapfrog":
    advance = jax.jit(advance)

position = jax.device_put(start_position(options.dimensions))
start = Point(position, None, *gradient_at(position))
transition, draws = transition_of(advance, jax.device_put), draws_for(options, jax.device_put)
measure_chain(options, framework, transition, start, draws, lambda point: point.position)
