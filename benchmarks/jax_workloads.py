"""One JAX workload, for jax_overhead.py. It prints its time and its peak memory as JSON."""

import argparse
import json
import resource
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import jax
import jax.numpy as jnp


def compiled_loop(iterations: int) -> Callable[[], Any]:
    """Over 512 numbers: XLA makes a single kernel of a loop over a few."""
    start = jnp.ones(512)
    loop = jax.jit(lambda x: jax.lax.fori_loop(0, iterations, lambda _, v: 0.999 * v + 0.001, x))
    return lambda: loop(start)


def training(steps: int) -> Callable[[], Any]:
    inputs = jnp.ones((256, 256))
    start = [jnp.eye(256) for _ in range(3)]

    def loss(layers: list[Any]) -> Any:
        activations = inputs
        for layer in layers:
            activations = jnp.tanh(activations @ layer)
        return activations.mean()

    def descend(layers: list[Any]) -> Any:
        return jax.tree.map(lambda w, g: w - 0.01 * g, layers, jax.grad(loss)(layers))

    step = jax.jit(descend)

    def run() -> Any:
        layers = start
        for _ in range(steps):
            layers = step(layers)
        return layers

    return run


WORKLOADS = {"loop": compiled_loop, "training": training}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("size", type=int)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--jax-profiler", action="store_true")
    args = parser.parse_args()
    work = WORKLOADS[args.workload](args.size)
    jax.block_until_ready(work())
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        with jax.profiler.trace(folder) if args.jax_profiler else nullcontext():
            for _ in range(args.repeats):
                jax.block_until_ready(work())
        seconds = (time.perf_counter() - began) / args.repeats
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(json.dumps({"seconds": seconds, "peak_mb": peak_mb}))
