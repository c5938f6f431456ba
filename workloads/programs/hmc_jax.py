"""HMC on a Gaussian in JAX: eager, with the gradient jitted, or jitted whole."""

import jax
import jax.numpy as jnp

from gaussian import log_density_on, measure_chain, parse_options, start_position
from hmc_sampler import draws_for, transition_of
from jax_tools import start_jax

options = parse_options(__doc__, ["jax-eager", "jax-jit-gradient", "jax-jit"], 1)
framework = start_jax(options)

gradient_at = jax.value_and_grad(log_density_on(options.dimensions, jax.device_put))
if options.variant == "jax-jit-gradient":
    gradient_at = jax.jit(gradient_at)

transition = transition_of(gradient_at, jnp.where)
if options.variant == "jax-jit":
    transition = jax.jit(transition)

start = jax.device_put(start_position(options.dimensions))
measure_chain(options, framework, transition, start, draws_for(options, jax.device_put))
