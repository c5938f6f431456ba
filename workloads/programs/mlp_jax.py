"""Fit a curve with a 1-128-128-LayerNorm-1 network and Adam, in JAX."""

import jax
import jax.numpy as jnp

from jax_tools import Adam, Tree, dense, layer_norm, start_jax
from mlp_problem import LEARNING_RATE, WIDTH, initial_layers, parse_options, points
from timing import measure

options = parse_options(__doc__, ["jax-eager", "jax-jit"])
framework = start_jax(options)

x, y = (jnp.asarray(column) for column in points(options.batch))
state = Adam.start([*initial_layers(), (jnp.ones(WIDTH), jnp.zeros(WIDTH))])


def compute_loss(parameters: Tree, x: jax.Array, y: jax.Array) -> jax.Array:
    first, second, last, norm = parameters
    hidden = jax.nn.relu(dense(first, x))
    hidden = jax.nn.relu(dense(second, hidden))
    prediction = dense(last, layer_norm(norm, hidden))
    return jnp.square(prediction - y).mean()


def train(state: Adam, x: jax.Array, y: jax.Array) -> tuple[Adam, jax.Array]:
    loss, gradients = jax.value_and_grad(compute_loss)(state.parameters, x, y)
    return state.step(gradients, LEARNING_RATE), loss


if options.variant == "jax-jit":
    train = jax.jit(train, donate_argnums=0)


def step() -> tuple[Adam, jax.Array]:
    global state
    state, loss = train(state, x, y)
    return state, loss


measure(options, framework, step, values_of=lambda result: [result[1]])
