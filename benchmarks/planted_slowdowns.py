"""Training loops with one line that can be made slower, for check_calibration.

Usage: planted_slowdowns.py torch|jax operators|python|larger AMOUNT
With an AMOUNT such as 15%, it prints the amount that slows a step by that much.
"""

import statistics
import sys
import time
from collections.abc import Callable

Step = Callable[[dict[str, int]], object]
USUAL = {"operators": 2, "python": 2000, "larger": 8}


def torch_step() -> Step:
    import torch
    from torch import nn

    torch.set_num_threads(1)
    x, wide, square = torch.rand(64, 1), torch.rand(4096, 128), torch.rand(128, 128)
    model = nn.Sequential(nn.Linear(1, 128), nn.ReLU(), nn.LayerNorm(128), nn.Linear(128, 1))
    parameters = list(model.parameters())

    def step(amounts: dict[str, int]) -> None:
        for _ in range(4):
            gradients = torch.autograd.grad(nn.functional.mse_loss(model(x), x), parameters)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.data -= 1e-3 * gradient
        sum(x[i % 64] for i in range(amounts["operators"]))  # planted: operators
        sum(range(amounts["python"]))  # planted: python
        wide[: amounts["larger"]] @ square  # planted: larger

    return step


def jax_step() -> Step:
    import jax
    import jax.numpy as jnp

    kick = jax.jit(lambda x: x - 0.01 * jnp.sin(x))
    start = jnp.ones(8)
    norm = jax.jit(jnp.linalg.norm)

    def step(amounts: dict[str, int]) -> None:
        x = start
        for _ in range(200):
            x = kick(x)
        [norm(x) for _ in range(amounts["operators"])]  # planted: operators
        sum(range(amounts["python"]))  # planted: python
        x.block_until_ready()

    return step


def slowdown_of(step: Step, amounts: dict[str, int]) -> float:
    def seconds(some: dict[str, int]) -> float:
        start = time.perf_counter()
        step(some)
        return time.perf_counter() - start

    return statistics.median(seconds(amounts) / seconds(USUAL) for _ in range(300)) - 1


def amount_for(step: Step, plant: str, wanted: float) -> int:
    extra = 8 * USUAL[plant]
    for _ in range(4):
        found = slowdown_of(step, USUAL | {plant: USUAL[plant] + extra})
        extra = max(1, round(extra * wanted / max(found, wanted / 4)))
    return extra


def main() -> None:
    framework, plant, amount = sys.argv[1:]
    step = torch_step() if framework == "torch" else jax_step()
    if amount.endswith("%"):
        print(amount_for(step, plant, float(amount[:-1]) / 100))
        return
    amounts = USUAL | {plant: USUAL[plant] + int(amount)}
    for _ in range(800):
        step(amounts)


if __name__ == "__main__":
    main()
