"""JAX pairs written after the prices were set: they must never be used to adjust them."""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pairing import Step, main, pair


def normal(*shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape, np.float32) / shape[-1] ** 0.5


def mlp(*widths: int) -> list[Any]:
    return [jnp.asarray(normal(*widths[index : index + 2])) for index in range(len(widths) - 1)]


def forward(weights: list[Any], x: Any) -> Any:
    for weight in weights[:-1]:
        x = jax.nn.relu(x @ weight)
    return x @ weights[-1]


@pair
def labels_read_singly() -> Step:
    weights, inputs = mlp(512, 1024, 1024, 10), jnp.asarray(normal(64, 512))
    predict = jax.jit(lambda w, x: forward(w, x).argmax(-1))
    names = [f"class {number}" for number in range(10)]

    def step(fixed: bool) -> object:
        predicted = predict(weights, inputs)
        labels = np.asarray(predicted) if fixed else predicted
        return [names[int(labels[row])] for row in range(64)]

    return step


@pair
def catalogue_uploaded_again() -> Step:
    weights, requests = mlp(512, 1024, 128), jnp.asarray(normal(32, 512))
    catalogue = normal(40_000, 128)
    resident = jnp.array(catalogue)
    best = jax.jit(lambda w, x, items: (items @ forward(w, x).T).max(0))

    def step(fixed: bool) -> object:
        items = resident if fixed else jnp.array(catalogue)
        return best(weights, requests, items).block_until_ready()

    return step


@pair
def unjitted_update() -> Step:
    weights = mlp(128, 256, 256, 256, 8)
    inputs, targets = jnp.asarray(normal(512, 128)), jnp.asarray(normal(512, 8))

    def update(weights: list[Any], x: Any, y: Any) -> list[Any]:
        gradients = jax.grad(lambda w: jnp.square(forward(w, x) - y).mean())(weights)
        return [w - 1e-3 * g for w, g in zip(weights, gradients, strict=True)]

    jitted, states = jax.jit(update), [weights, list(weights)]

    def step(fixed: bool) -> object:
        states[fixed] = (jitted if fixed else update)(states[fixed], inputs, targets)
        return jax.block_until_ready(states[fixed])

    return step


if __name__ == "__main__":
    main(time.perf_counter)
