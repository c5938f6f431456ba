"""SAC with 25 critics in JAX. Each learns from the lower of two target critics of its own."""

from functools import partial

import jax
import jax.numpy as jnp

from jax_tools import start_jax
from sac_agent_jax import Agent
from sac_problem import ENSEMBLE, parse_options
from sac_training import train


def pick_in_a_loop(values: jax.Array, pairs: jax.Array) -> jax.Array:
    return jnp.stack([values[pairs[critic]].min(0) for critic in range(len(pairs))])


def pick_by_one_gather(values: jax.Array, pairs: jax.Array) -> jax.Array:
    return values[pairs].min(1)


options = parse_options(__doc__, ["jax-loop", "jax-gather", "jax-jit"], ENSEMBLE)
agent = partial(
    Agent,
    jitted=options.variant == "jax-jit",
    pick_targets=pick_in_a_loop if options.variant == "jax-loop" else pick_by_one_gather,
)
train(options, start_jax(options), agent)
