"""PyTorch steps with one known cause each, beside real work, so that the fix gains only a part."""

import gc
import math
import time

import numpy as np
import torch
from torch import Tensor, nn

from pairing import Step, main, pair


def other_work(size: int) -> Step:
    matrix = torch.randn(size, size)
    return lambda _: matrix @ matrix


@pair
def pendulum() -> Step:
    def swing(angle: Tensor, speed: Tensor) -> Tensor:
        for _ in range(5):
            speed = speed - 0.01 * (torch.sin(angle) + 0.1 * speed)
            angle = angle + 0.01 * speed
        return angle

    compiled, work, start = torch.compile(swing), other_work(128), torch.rand(16)
    return lambda fixed: ((compiled if fixed else swing)(start, start), work(fixed))


@pair
def inner_loop() -> Step:
    weights, start = [0.1 * torch.randn(32, 32) for _ in range(16)], torch.randn(4, 32)

    def layers(x: Tensor) -> Tensor:
        for weight in weights:
            x = torch.tanh(x @ weight + 0.1)
        return x

    compiled = torch.compile(layers)
    return lambda fixed: (compiled if fixed else layers)(start)


@pair
def distances() -> Step:
    points, centres, work = torch.randn(64, 8), torch.randn(40, 8), other_work(256)

    def step(fixed: bool) -> object:
        work(fixed)
        if fixed:
            return (points - centres[:, None]).square().sum(-1)
        return torch.stack([(points - centres[k]).square().sum(-1) for k in range(40)])

    return step


@pair
def small_training() -> Step:
    model = nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh())
    inputs, targets = torch.randn(16, 8), torch.randn(16, 32)

    def loss() -> Tensor:
        error: Tensor = model(inputs) - targets
        return (error * error).mean() + 0.1 * error.abs().mean()

    compiled = torch.compile(loss)
    return lambda fixed: (compiled if fixed else loss)().backward()


@pair
def small_gradient() -> Step:
    first, second = torch.randn(8, 32), torch.randn(32, 32)
    inputs, targets = torch.randn(16, 8), torch.randn(16, 32)

    def loss(weights: list[Tensor]) -> Tensor:
        error = ((inputs @ weights[0]).tanh() @ weights[1]).tanh() - targets
        return (error * error).mean() + 0.1 * error.abs().mean()

    compiled = torch.compile(torch.func.grad(loss))
    leaves = [weight.clone().requires_grad_() for weight in (first, second)]

    def step(fixed: bool) -> object:
        return compiled([first, second]) if fixed else torch.autograd.grad(loss(leaves), leaves)

    return step


@pair
def adam() -> Step:
    model = nn.Sequential(*(nn.Linear(64, 64) for _ in range(8)))
    optimizers = [torch.optim.Adam(model.parameters(), fused=fused) for fused in (None, True)]
    inputs = torch.randn(256, 64)

    def step(fixed: bool) -> None:
        model.zero_grad()
        model(inputs).sum().backward()
        optimizers[fixed].step()

    return step


@pair
def blend() -> Step:
    first, second, weight = (torch.rand(512, 2048) for _ in range(3))

    def mix() -> Tensor:
        mixed = first * weight + second * (1 - weight)
        return (mixed - 0.5).clamp(-0.4, 0.4) * 2

    compiled, work = torch.compile(mix), other_work(512)
    return lambda fixed: ((compiled if fixed else mix)(), work(fixed))


@pair
def written_out_gelu() -> Step:
    layer, inputs = nn.Linear(64, 1024).requires_grad_(False), torch.randn(1024, 64)

    def gelu(x: Tensor) -> Tensor:
        return 0.5 * x * (1 + torch.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))

    compiled = torch.compile(gelu)
    return lambda fixed: (compiled if fixed else gelu)(layer(inputs))


@pair
def graph_break() -> Step:
    def layers(x: Tensor, looks: bool) -> Tensor:
        for _ in range(6):
            x = layer(x, looks)
        return x

    def layer(x: Tensor, looks: bool) -> Tensor:
        x = x * 0.9 + 0.1
        if looks:
            torch._dynamo.graph_break()
        return x - x.mean()

    compiled, work, start = torch.compile(layers), other_work(256), torch.rand(64)
    return lambda fixed: (compiled(start, not fixed), work(fixed))


@pair
def nested_lists() -> Step:
    array = np.random.default_rng(0).random((128, 256), dtype=np.float32)
    rows, work = array.tolist(), other_work(384)
    return lambda fixed: (torch.from_numpy(array) if fixed else torch.tensor(rows), work(fixed))


@pair
def input_cast() -> Step:
    data = np.random.default_rng(0).random((4096, 512))
    cast, weights = torch.from_numpy(data).float(), torch.randn(512, 16)
    return lambda fixed: (cast if fixed else torch.from_numpy(data).float()) @ weights


@pair
def environment() -> Step:
    angles, work = np.random.default_rng(0).random(2000), other_work(384)

    def reward_of(angle: float) -> float:
        return -(math.cos(angle) ** 2) - 0.1 * abs(angle)

    def rewards(fixed: bool) -> object:
        if fixed:
            return -(np.cos(angles) ** 2) - 0.1 * np.abs(angles)
        return np.array([reward_of(angle) for angle in angles])

    return lambda fixed: (rewards(fixed), work(fixed))


@pair
def collections() -> Step:
    episodes, work = [[number] for number in range(30_000)], other_work(1024)

    def step(fixed: bool) -> object:
        if fixed != (gc.get_freeze_count() > 0):
            (gc.freeze if fixed else gc.unfreeze)()
        gc.collect()
        return work(fixed), work(fixed), len(episodes)

    return step


@pair
def doubles() -> Step:
    matrices = [torch.randn(384, 384, dtype=dtype) for dtype in (torch.float64, torch.float32)]
    work = other_work(256)
    return lambda fixed: (matrices[fixed] @ matrices[fixed], work(fixed))


if __name__ == "__main__":
    main(time.thread_time)  # with one thread, this is wall time less the machine's other load
