"""What the JAX workloads share."""

import argparse
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from timing import Framework, fail

Tree = Any


def start_jax(options: argparse.Namespace) -> Framework:
    jax.config.update("jax_platforms", options.device)
    # A GPU would multiply in TF32, which is other work than the other variants do.
    jax.config.update("jax_default_matmul_precision", "highest")
    try:
        device = jax.devices()[0]
    except (AssertionError, RuntimeError):
        fail("JAX finds no CUDA device; install jax[cuda13] or use --device cpu.")
    versions = {"jax": jax.__version__}
    if options.device == "cuda":
        versions["gpu"] = device.device_kind
    return Framework(versions, wait=jax.block_until_ready)


def dense(layer: tuple[jax.Array, jax.Array], x: jax.Array) -> jax.Array:
    weight, bias = layer
    return x @ weight.T + bias


def layer_norm(layer: tuple[jax.Array, jax.Array], x: jax.Array) -> jax.Array:
    scale, shift = layer
    centred = x - x.mean(-1, keepdims=True)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(variance + 1e-5) * scale + shift


class Adam(NamedTuple):
    """Parameters with their optimizer's state. It is written out so that JAX alone is needed."""

    parameters: Tree
    mean: Tree
    square: Tree
    steps: jax.Array

    @staticmethod
    def start(parameters: Tree) -> "Adam":
        mean, square = (jax.tree.map(jnp.zeros_like, parameters) for _ in range(2))
        return Adam(jax.tree.map(jnp.array, parameters), mean, square, jnp.zeros(()))

    def step(self, gradients: Tree, rate: float) -> "Adam":
        steps = self.steps + 1
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, self.mean, gradients)
        square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, self.square, gradients)
        size, correction = rate / (1 - 0.9**steps), 1 / (1 - 0.999**steps)
        parameters = jax.tree.map(
            lambda p, m, s: p - size * m / (jnp.sqrt(s * correction) + 1e-8),
            self.parameters,
            mean,
            square,
        )
        return Adam(parameters, mean, square, steps)
