"""Soft actor-critic on a Gymnasium environment, in JAX."""

from functools import partial

from jax_tools import start_jax
from sac_agent_jax import Agent
from sac_problem import STATES, parse_options
from sac_training import train

options = parse_options(__doc__, ["jax-eager", "jax-jit"], STATES)
train(options, start_jax(options), partial(Agent, jitted=options.variant == "jax-jit"))
